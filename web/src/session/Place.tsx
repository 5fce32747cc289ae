import { Dotted } from "../text/Dotted";
import { Icon } from "../ui/Icon";

/** Where a listed session works. */
export function Place({ parts, branch }: { parts: (string | undefined)[]; branch: string | undefined }) {
  return (
    <span class="line place">
      <span class="clip">
        <Dotted parts={parts} />
      </span>
      {branch && (
        <>
          <Icon name="branch" />
          <bdi class="clip">{branch}</bdi>
        </>
      )}
    </span>
  );
}

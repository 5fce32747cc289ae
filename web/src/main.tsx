import { render } from "preact";
import { root } from "./browser/site";
import { isSessionId } from "./protocol/access";
import { parseFragment } from "./protocol/link";
import { SessionPage } from "./session/SessionPage";
import { messageOf } from "./ui/hooks";
import { Lazy } from "./ui/Lazy";
import { OpenLink } from "./ui/OpenLink";
import { Screen } from "./ui/Screen";

/** Chooses the page for this address. Moving between pages is the browser's own navigation. */
function route() {
  const [page = "", id = ""] = location.pathname.slice(root.pathname.length).split("/");
  const session = id.toLowerCase();
  const embedded = page === "embed";
  try {
    if ((page === "s" || embedded) && !isSessionId(session)) {
      throw new Error("This link is cut off or mistyped. Copy the whole of it, and try again.");
    }
    // The one page that may be framed never touches this browser's sign-in.
    if (embedded || (page === "s" && location.hash)) {
      const access = parseFragment(session, location.hash);
      if (embedded && access.controlKey) {
        throw new Error(
          "Only a viewer-only link can be embedded. This one can steer the session, so revoke it if it has been published.",
        );
      }
      return <SessionPage access={access} embedded={embedded} />;
    }
  } catch (error) {
    return (
      <Screen icon="alert" title="This link cannot be opened">
        <p>{messageOf(error)}</p>
        {!embedded && <OpenLink />}
      </Screen>
    );
  }
  return (
    <Lazy load={() => import("./home/DeviceApp")}>
      {({ DeviceApp }) => <DeviceApp page={page} session={session} />}
    </Lazy>
  );
}

const container = document.getElementById("app");
if (container) render(route(), container);
addEventListener("hashchange", () => location.reload());

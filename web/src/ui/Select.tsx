import { Icon } from "./Icon";

interface Props {
  label: string;
  options: { id: string; label: string }[];
  value: string;
  busy?: boolean;
  onChange(id: string): void;
}

/** The platform's own picker, behind a label that is only as wide as the choice. */
export function Select({ label, options, value, busy, onChange }: Props) {
  return (
    <span class="select">
      <span class="clip" aria-hidden="true">
        {options.find(({ id }) => id === value)?.label || value}
      </span>
      {busy ? <span class="spinner" /> : <Icon name="down" />}
      <select
        aria-label={label}
        aria-busy={busy}
        value={value}
        onChange={(event) => onChange(event.currentTarget.value)}
      >
        {options.map((option) => (
          <option key={option.id} value={option.id}>
            {option.label || option.id}
          </option>
        ))}
      </select>
    </span>
  );
}

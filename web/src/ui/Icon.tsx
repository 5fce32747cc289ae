const ring = "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0";

const paths = {
  agent: "M6 4v8a4 4 0 0 0 4 4h8m-3-3.5 3.5 3.5-3.5 3.5",
  alert: `${ring}M12 7.5v5.5m0 3.5v.01`,
  attach: "M12 5v14M5 12h14",
  back: "m15 5-7 7 7 7",
  bell: "M6 16v-5a6 6 0 0 1 12 0v5l1.5 2h-15ZM10.5 21h3",
  branch: "M7 3v12m0 0a2.5 2.5 0 1 0 .01 0M17 9a2.5 2.5 0 1 0-.01 0c0 4-4 4.5-10 5",
  check: "m5 12.5 4.5 4.5L19 7.5",
  clock: `${ring}M12 7v5l3 2`,
  close: "m6 6 12 12M18 6 6 18",
  command: "m5 7 5 5-5 5m8 0h6",
  copy: "M9 9h11v11H9ZM15 5V4H4v11h1",
  device: "M8 3h8a1.5 1.5 0 0 1 1.5 1.5v15A1.5 1.5 0 0 1 16 21H8a1.5 1.5 0 0 1-1.5-1.5v-15A1.5 1.5 0 0 1 8 3Zm3 15h2",
  diff: "M12 4v10M7 9h10M7 19h10",
  dot: "M19 12a7 7 0 1 1-14 0 7 7 0 0 1 14 0",
  down: "m6 9.5 6 6 6-6",
  edit: "m4 20 1-4.5L16 4.5 19.5 8l-11 11ZM14 7l3 3",
  eye: "M2.5 12S6 5.5 12 5.5s9.5 6.5 9.5 6.5-3.5 6.5-9.5 6.5S2.5 12 2.5 12Zm12 0a2.5 2.5 0 1 1-5 0 2.5 2.5 0 0 1 5 0",
  file: "M6 3h8l4 4v14H6Zm3.5 9.5h5m-5 4h5",
  globe: `${ring}M3 12h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18`,
  info: `${ring}M12 11v5.5m0-9v.01`,
  key: "M11.5 12.5 20 4m-3.5 3.5 3 3M12.5 15.5a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0",
  next: "m9 5 7 7-7 7",
  pause: "M8.5 5v14m7-14v14",
  play: "M8 5v14l11-7Z",
  retry: "M19.5 13A7.5 7.5 0 1 1 18 7.5M19 3v5h-5",
  search: "M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0m-1.8 4.7L20 20",
  send: "M12 19V5m-6 6 6-6 6 6",
  share: "M12 15V3.5m-4 4 4-4 4 4M8 11H5v9.5h14V11h-3",
  shield: "m12 3 7.5 3v6c0 4.5-3.5 7.5-7.5 9-4-1.5-7.5-4.5-7.5-9V6Z",
  stop: "M7.5 7.5h9v9h-9Z",
  think: "M12 3c.8 5.5 3.5 8.2 9 9-5.5.8-8.2 3.5-9 9-.8-5.5-3.5-8.2-9-9 5.5-.8 8.2-3.5 9-9Z",
  todo: "m4 7 1.5 1.5 3-3M12 7h8M4 16l1.5 1.5 3-3M12 16h8",
  tool: "m12 3 8 4.5v9L12 21l-8-4.5v-9Zm-8 4.5 8 4.5 8-4.5M12 12v9",
  up: "m6 14.5 6-6 6 6",
};

export type IconName = keyof typeof paths;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}

interface IconButtonProps {
  icon: IconName;
  label: string;
  onClick(): void;
  disabled?: boolean;
  class?: string;
}

export function IconButton({ icon, label, class: extra = "", ...rest }: IconButtonProps) {
  return (
    <button type="button" class={`icon-button ${extra}`} aria-label={label} title={label} {...rest}>
      <Icon name={icon} />
    </button>
  );
}

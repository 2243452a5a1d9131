import type { VNode } from "preact";

const strokes = {
  back: "M14.5 5 7.5 12l7 7",
  next: "m9.5 6 6 6-6 6",
  down: "M12 5v14m-6-6 6 6 6-6",
  send: "M12 19V5m-6 6 6-6 6 6",
  stop: "M7.5 7.5h9v9h-9z",
  plus: "M12 5v14M5 12h14",
  close: "m6.5 6.5 11 11m0-11-11 11",
  check: "m5.5 12.5 4.5 4.5 8.5-9.5",
  more: "M5 12h.5m6.25 0h.5m6.25 0h.5",
  tasks: "M4 13h4.5l1.5 3h4l1.5-3H20M4 13l2.5-8h11l2.5 8v6H4z",
  memory: "M12 6.5C10 5 7 4.5 4 5v13c3-.5 6 0 8 1.5 2-1.5 5-2 8-1.5V5c-3-.5-6 0-8 1.5v13",
  settings: "M4 8h9m4 0h3M4 16h3m4 0h9M15 5.5v5m-6 3v5",
  chat: "M4.5 5.5h15v10.5h-9l-4 3.5V16h-2z",
  changes: "M12 4v9M7.5 8.5h9m-9 10h9",
  folder: "M3.5 6h6l2 2.5h9V18.5h-17z",
  file: "M6.5 3.5h7l4 4v13h-11zm7 0v4h4",
  terminal: "m5 7 5 5-5 5m8 0h6",
  clock: "M12 7.5V12l3 2m5.5-2a8.5 8.5 0 1 1-17 0 8.5 8.5 0 0 1 17 0",
  trash: "M5 7h14M9.5 7V4.5h5V7m-8 0 1 12.5h9l1-12.5",
  key: "M11 12h9.5v3.5M17 12v2.5M11 12a3.75 3.75 0 1 1-7.5 0 3.75 3.75 0 0 1 7.5 0",
  globe: "M3.5 12h17M12 3.5c-5 5-5 12 0 17 5-5 5-12 0-17m8.5 8.5a8.5 8.5 0 1 1-17 0 8.5 8.5 0 0 1 17 0",
  bell: "M5 17h14l-1.5-2.5V10a5.5 5.5 0 0 0-11 0v4.5zm5.5 3h3",
  phone: "M7 3.5h10v17H7zm4 14h2",
  screen: "M3.5 5h17v11h-17zM9 19.5h6M12 16v3.5",
  spark: "m12 4 2 6 6 2-6 2-2 6-2-6-6-2 6-2z",
  chart: "M5 19.5V12m7 7.5V4.5m7 15V9",
  people: "M3.5 19c0-6 11-6 11 0m6 0c0-2.5-1.5-4-3.5-4.5M12 8a3 3 0 1 1-6 0 3 3 0 0 1 6 0m3.5-3a3 3 0 0 1 0 6",
  refresh: "M19 12a7 7 0 1 1-2.5-5.4L19 9m0-4.5V9h-4.5",
};

export type IconName = keyof typeof strokes;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class={`icon ${name}-icon`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={strokes[name]} />
    </svg>
  );
}

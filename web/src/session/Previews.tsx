import type { VNode } from "preact";

export function Previews({ machine }: { machine: string }): VNode {
  return <p>{machine}</p>;
}

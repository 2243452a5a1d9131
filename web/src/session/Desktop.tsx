import type { VNode } from "preact";

export function Desktop({ machine }: { machine: string }): VNode {
  return <p>{machine}</p>;
}

import type { VNode } from "preact";

export function GitHub(): VNode {
  return <p>GitHub</p>;
}

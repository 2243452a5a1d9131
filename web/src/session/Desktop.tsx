import type { VNode } from "preact";
import { useResource } from "../lib/resource";
import { Icon } from "../ui/Icon";
import { Row, Rows, Section } from "../ui/parts";

/** The way to the live view, for a machine that has a desktop. */
export function DesktopLink({ session, machine }: { session: string; machine: string }): VNode | null {
  const state = useResource<{ is_available: boolean }>(`/machines/${machine}/desktop`).value;
  if (!state?.is_available) return null;
  return (
    <Section title="Desktop">
      <Rows>
        {[
          <Row
            key="view"
            lead={<Icon name="screen" />}
            title="Open the desktop"
            detail="Watch the agent, or take over"
            href={`#/sessions/${session}/desktop`}
          />,
        ]}
      </Rows>
    </Section>
  );
}

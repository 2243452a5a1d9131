import type { VNode } from "preact";
import { api } from "../lib/api";
import { useCell } from "../lib/cell";
import { checkDevice, device } from "../lib/device";
import { ago, moment } from "../lib/format";
import { useList, useResource } from "../lib/resource";
import { Remove } from "../ui/forms";
import { Empty, Listed, Loaded, Problem, Row } from "../ui/parts";
import { Screen } from "../ui/Screen";

interface Pairing {
  code: string;
  url: string;
  expires_at: string;
  warning: string | null;
  qr: string[];
}

export function Devices(): VNode {
  const own = useCell(device);
  const devices = useList<{ id: string; name: string; seen_at: string }>("/devices");
  return (
    <Screen title="Devices" back="#/settings" primary={{ label: "Pair another", href: "#/settings/invite" }}>
      <Listed from={devices} empty={<Empty icon="phone" title="No devices" />}>
        {({ id, name, seen_at }) => (
          <Row key={id} title={name} detail={id === own?.id ? "This device" : `Seen ${ago(seen_at)}`}>
            <Remove
              label={`Revoke ${name}`}
              consequence="It is signed out at once, and needs a new code to come back."
              path={`/devices/${id}`}
              done={id === own?.id ? () => void checkDevice() : devices.reload}
            />
          </Row>
        )}
      </Listed>
    </Screen>
  );
}

function QrCode({ rows }: { rows: string[] }): VNode {
  const squares = rows.flatMap((row, y) => Array.from(row, (bit, x) => (bit === "1" ? `M${x} ${y}h1v1h-1z` : "")));
  return (
    <svg class="qr" role="img" aria-label="QR code" viewBox={`-4 -4 ${rows.length + 8} ${rows.length + 8}`}>
      <path d={squares.join("")} />
    </svg>
  );
}

export function Invite(): VNode {
  const pairing = useResource("/pairings", { get: () => api<Pairing>("POST", "/pairings") });
  return (
    <Screen title="Pair another device" back="#/settings/devices">
      <Loaded from={pairing}>
        {({ code, url, expires_at, warning, qr }) => (
          <>
            <QrCode rows={qr} />
            <p class="pairing-code">{code}</p>
            <p class="soft">
              Scan it, or open <code>{url}</code> and type the code. Each works once, until {moment(expires_at)}.
            </p>
            {warning && <Problem text={warning} />}
          </>
        )}
      </Loaded>
    </Screen>
  );
}

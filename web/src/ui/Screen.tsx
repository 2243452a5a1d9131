import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";
import { isOnline } from "../lib/api";
import { useCell } from "../lib/cell";
import { overview } from "../lib/overview";
import { route } from "../lib/route";
import { Icon, type IconName } from "./Icon";

interface HeaderProps {
  title: string;
  detail?: ComponentChildren;
  back?: string;
  actions?: ComponentChildren;
}

export function Header({ title, detail, back, actions }: HeaderProps): VNode {
  useEffect(() => void (document.title = `${title} · Roost`), [title]);
  return (
    <>
      <div class={back ? "header" : "header top"}>
        {back && (
          <a class="round" href={back} aria-label="Back">
            <Icon name="back" />
          </a>
        )}
        <div class="grow">
          <h1>{title}</h1>
          {detail && <p class="detail">{detail}</p>}
        </div>
        {actions}
      </div>
      <div role="status">
        {!useCell(isOnline) && <p class="offline">Offline. Messages wait until Roost is back.</p>}
      </div>
    </>
  );
}

export interface Tab {
  label: string;
  icon: IconName;
  href: string;
  isCurrent: boolean;
  badge?: number;
}

export function Tabs({ label, tabs }: { label: string; tabs: Tab[] }): VNode {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map((tab) => (
        <a key={tab.label} href={tab.href} aria-current={tab.isCurrent ? "page" : undefined}>
          <Icon name={tab.icon} />
          {tab.label}
          {!!tab.badge && <span class="badge">{tab.badge}</span>}
        </a>
      ))}
    </nav>
  );
}

export function MainTabs(): VNode {
  const [section] = useCell(route).parts;
  const badge = useCell(overview)?.approvals.length;
  const isTasks = section !== "memory" && section !== "settings";
  const tabs: Tab[] = [
    { label: "Tasks", icon: "tasks", href: "#/", isCurrent: isTasks, badge },
    { label: "Memory", icon: "memory", href: "#/memory", isCurrent: section === "memory" },
    { label: "Settings", icon: "settings", href: "#/settings", isCurrent: section === "settings" },
  ];
  return <Tabs label="Main" tabs={tabs} />;
}

interface ScreenProps extends HeaderProps {
  children: ComponentChildren;
  /** What the screen is mostly for, within a thumb's reach. */
  primary?: { label: string; href: string; icon?: IconName };
}

export function Screen({ children, primary, ...header }: ScreenProps): VNode {
  return (
    <main class="screen">
      <Header {...header} />
      <div class="scroll" tabIndex={0}>
        <div class="column stack">{children}</div>
      </div>
      {primary && (
        <a class="button primary floating" href={primary.href}>
          <Icon name={primary.icon ?? "plus"} />
          {primary.label}
        </a>
      )}
      <MainTabs />
    </main>
  );
}

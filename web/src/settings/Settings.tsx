import type { VNode } from "preact";
import { useResource } from "../lib/resource";
import { Icon, type IconName } from "../ui/Icon";
import { Row, Rows } from "../ui/parts";
import { Screen } from "../ui/Screen";
import { Account } from "./Account";
import { Connect } from "./Connect";
import { Devices, Invite } from "./Devices";
import { Egress, EgressLog, NewRule } from "./Egress";
import { GitHub } from "./GitHub";
import { Models, NewModel } from "./Models";
import { Notifications } from "./Notifications";
import { ProjectForm, ProjectPage, Projects } from "./Projects";
import { NewSchedule, Schedules } from "./Schedules";
import { NewSecret, Secrets } from "./Secrets";
import { Team, type User } from "./Team";
import { Usage } from "./Usage";

const sections: [page: string, title: string, detail: string, icon: IconName][] = [
  ["models", "Models", "API keys, and models that you run", "spark"],
  ["projects", "Projects", "Workspaces that are ready before a task starts", "folder"],
  ["github", "GitHub", "Your repositories, and their pull requests", "changes"],
  ["secrets", "Secrets and connections", "Used by agents, and never seen by them", "key"],
  ["egress", "Network", "What machines may reach, and what they did", "globe"],
  ["schedules", "Schedules", "Messages that send themselves", "clock"],
  ["notifications", "Notifications", "On this device, or through ntfy", "bell"],
  ["devices", "Devices", "Phones and browsers that are paired", "phone"],
  ["usage", "Usage", "What it costs, and what sleep saved", "chart"],
  ["account", "Account", "The command line, and a copy of your data", "terminal"],
  ["team", "Team", "Users and invitations", "people"],
];

const pages = new Map<string | undefined, (props: { query: URLSearchParams }) => VNode>([
  ["models", Models],
  ["model", NewModel],
  ["projects", Projects],
  ["project", ProjectPage],
  ["project-form", ProjectForm],
  ["github", GitHub],
  ["secrets", Secrets],
  ["secret", NewSecret],
  ["connect", Connect],
  ["egress", Egress],
  ["rule", NewRule],
  ["log", EgressLog],
  ["schedules", Schedules],
  ["schedule", NewSchedule],
  ["notifications", Notifications],
  ["devices", Devices],
  ["invite", Invite],
  ["usage", Usage],
  ["account", Account],
  ["team", Team],
]);

function Sections(): VNode {
  const isAdministrator = useResource<User>("/me", { saved: true }).value?.role === "administrator";
  return (
    <Screen title="Settings">
      <Rows>
        {sections
          .filter(([name]) => name !== "team" || isAdministrator)
          .map(([name, title, detail, icon]) => (
            <Row key={name} href={`#/settings/${name}`} lead={<Icon name={icon} />} title={title} detail={detail} />
          ))}
      </Rows>
    </Screen>
  );
}

export function Settings({ page, query }: { page?: string; query: URLSearchParams }): VNode {
  const Page = pages.get(page) ?? Sections;
  return <Page query={query} />;
}

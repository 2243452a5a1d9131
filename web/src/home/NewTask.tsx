import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useCell } from "../lib/cell";
import { discard, type Letter, outbox, post, type Upload } from "../lib/outbox";
import { overview } from "../lib/overview";
import { useList } from "../lib/resource";
import { link, moveOn } from "../lib/route";
import type { Model, Project } from "../lib/types";
import { Check, Form, Select, tellError, useDraft, type Values } from "../ui/forms";
import { Loaded } from "../ui/parts";
import { BranchPicker, RepoPicker } from "../ui/RepoPicker";
import { Screen } from "../ui/Screen";
import { addFiles, Attach, Uploads } from "../ui/Uploads";

interface Agent {
  name: string;
  kind: string;
  description: string;
  is_default: boolean;
}

interface Task {
  agent: string;
  project?: string;
  repo?: string;
  branch?: string;
  model?: string;
  ask?: boolean;
}

interface Props {
  agents: Agent[];
  models?: Model[];
  /** A task that the server refused, which this one replaces. */
  refused?: Letter;
  project: string | null;
}

function TaskForm({ agents, models, refused, project: wanted }: Props): VNode {
  const old = refused?.task as Task | undefined;
  const draft = useDraft("task");
  const correction = useState(refused?.text ?? "");
  const [text, setText] = refused ? correction : draft;
  const [files, setFiles] = useState<Upload[]>(refused?.files ?? []);
  const [chosen, setChosen] = useState(old?.agent ?? localStorage.getItem("agent"));
  const projects = useList<Project>("/projects", { saved: true }).value ?? [];
  const [projectName, setProject] = useState(old ? old.project : (wanted ?? localStorage.getItem("project")));
  const project = projects.find(({ name }) => name === projectName);
  const agent = agents.find(({ name }) => name === chosen) ?? agents.find((one) => one.is_default) ?? agents[0];
  const hasModel = agent?.kind !== "shell";
  const repos = new Set(useCell(overview)?.sessions.flatMap(({ repo }) => repo ?? []));

  const start = async (values: Values): Promise<void> => {
    if (!text.trim()) throw new Error("Say what the agent should do.");
    if (hasModel && models?.length === 0) throw new Error("This agent needs a model. Add one first: the task is kept.");
    const task: Task = {
      agent: values("agent"),
      project: project?.name,
      repo: values("repo") || undefined,
      branch: values("branch") || undefined,
      model: values("model") || undefined,
      ask: values("ask") ? true : undefined,
    };
    const key = await post({ text, files, task });
    if (refused) await discard(refused);
    localStorage.setItem("agent", task.agent);
    localStorage.setItem("project", task.project ?? "");
    setText("");
    moveOn(link("/", { starting: key }));
  };

  return (
    <Form label="Start" submit={start}>
      <textarea
        aria-label="Task"
        class={hasModel ? "" : "mono"}
        placeholder={hasModel ? "What should the agent do?" : "A command"}
        autocapitalize={hasModel ? "sentences" : "off"}
        rows={6}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onPaste={(event) => void addFiles(event.clipboardData?.files, setFiles).catch(tellError)}
      />
      <Uploads files={files} setFiles={setFiles} />
      <Attach setFiles={setFiles} hasLabel />
      <Select
        label="Agent"
        name="agent"
        options={agents.map(({ name, description }) => [name, `${name}: ${description}`])}
        initial={agent?.name}
        choose={setChosen}
      />
      {hasModel && models?.length === 0 && (
        <p class="soft">
          This agent needs a model. <a href="#/settings/model?first=1">Add a model</a>
        </p>
      )}
      {hasModel && models && models.length > 1 && (
        <Select
          label="Model"
          name="model"
          initial={old?.model}
          options={[["", "The default"], ...models.map(({ name }): [string, string] => [name, name])]}
        />
      )}
      {projects.length > 0 && (
        <Select
          label="Project"
          name="project"
          options={[["", "None"], ...projects.map(({ name }): [string, string] => [name, name])]}
          initial={projectName}
          choose={setProject}
        />
      )}
      {project?.repo && <BranchPicker key={project.name} repo={project.repo} initial={old?.branch} />}
      {!project && <RepoPicker repo={old?.repo} branch={old?.branch} recent={[...repos]} />}
      {hasModel && <Check label="Ask before every edit and command" name="ask" defaultChecked={old?.ask} />}
    </Form>
  );
}

export function NewTask({ query }: { query: URLSearchParams }): VNode {
  const refused = useCell(outbox).find(({ key, isRefused }) => isRefused && key === query.get("edit"));
  const agents = useList<Agent>("/agents", { saved: true });
  const models = useList<Model>("/models", { saved: true }).value;
  return (
    <Screen title="New task" back="#/">
      <Loaded from={{ ...agents, error: agents.value ? undefined : agents.error }}>
        {(all) => (
          <TaskForm key={refused?.key} agents={all} models={models} refused={refused} project={query.get("project")} />
        )}
      </Loaded>
    </Screen>
  );
}

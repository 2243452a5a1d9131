import type { VNode } from "preact";
import { useEffect, useId, useState } from "preact/hooks";
import { api } from "../lib/api";
import { ago, plainOutput } from "../lib/format";
import { useList, useResource } from "../lib/resource";
import { link, moveOn } from "../lib/route";
import type { Project } from "../lib/types";
import { Field, Form, Remove, Select, tellError, type Values } from "../ui/forms";
import { Empty, Listed, Loaded, Problem, Row, Rows, Section } from "../ui/parts";
import { RepoPicker } from "../ui/RepoPicker";
import { Screen } from "../ui/Screen";

const pathOf = (name: string): string => `/projects/${encodeURIComponent(name)}`;

function standingOf({ state, prepared_at }: Project): string {
  if (state === "ready") return `Ready, prepared ${ago(prepared_at ?? "")}`;
  return { outdated: "The next task runs its setup", running: "Its setup is running", failed: "Its setup failed" }[
    state
  ];
}

export function Projects(): VNode {
  return (
    <Screen title="Projects" back="#/settings" primary={{ label: "Add a project", href: "#/settings/project-form" }}>
      <Listed
        from={useList<Project>("/projects")}
        empty={
          <Empty icon="folder" title="No projects yet">
            A project is set up once, and each of its tasks starts with everything installed.
          </Empty>
        }
      >
        {(one) => (
          <Row
            key={one.name}
            href={link("/settings/project", { name: one.name })}
            title={one.name}
            detail={standingOf(one)}
          />
        )}
      </Listed>
    </Screen>
  );
}

export function ProjectPage({ query }: { query: URLSearchParams }): VNode {
  const name = query.get("name") ?? "";
  const [version, setVersion] = useState(0);
  const project = useResource<Project>(pathOf(name), { version });
  const log = useResource<{ text: string }>(`${pathOf(name)}/log`, {
    version: project.value && JSON.stringify([version, project.value.state]),
  });
  const refresh = (): void => setVersion((old) => old + 1);
  useEffect(() => {
    const timer = project.value?.state === "running" ? setTimeout(refresh, 1000) : undefined;
    return () => clearTimeout(timer);
  }, [project.value]);

  const remove = (
    <Remove
      label="Remove this project"
      consequence="Its tasks go on."
      path={pathOf(name)}
      done={() => moveOn("#/settings/projects")}
    />
  );
  return (
    <Screen
      title={name}
      back="#/settings/projects"
      actions={project.value && remove}
      primary={{ label: "New task", href: link("/new", { project: name }) }}
    >
      <Loaded from={project}>
        {(one) => (
          <>
            <Rows>
              {[
                <Row key="state" title={standingOf(one)} detail={one.repo} />,
                <Row key="edit" title="Change it" href={link("/settings/project-form", { name })} />,
              ]}
            </Rows>
            {one.error && <Problem text={`The setup failed: ${one.error}`} />}
            {log.value?.text && (
              <Section title="Log of the setup">
                <pre class="output" tabIndex={0}>
                  {plainOutput(log.value.text)}
                </pre>
              </Section>
            )}
            <button
              disabled={one.state === "running"}
              onClick={() => void api("POST", `${pathOf(name)}/setup`).then(refresh, tellError)}
            >
              Run the setup again
            </button>
          </>
        )}
      </Loaded>
    </Screen>
  );
}

function Lines(props: { label: string; name: string; hint: string; initial?: string }): VNode {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{props.label}</label>
      <textarea
        id={id}
        name={props.name}
        class="mono"
        rows={3}
        autocapitalize="off"
        spellcheck={false}
        defaultValue={props.initial}
        aria-describedby={`${id}-hint`}
      />
      <small id={`${id}-hint`}>{props.hint}</small>
    </div>
  );
}

const words = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);
const sizeText = (bytes: number): string => (bytes % 2 ** 30 ? `${bytes / 2 ** 20}M` : `${bytes / 2 ** 30}G`);

/** It may be pasted from a `.env` file. */
function variablesIn(text: string): Record<string, string> {
  const lines = text.split("\n").map((line) => line.trim());
  const pairOf = (line: string): [string, string] => {
    const [, name, value] = /^(?:export\s+)?([^\s=]+)\s*=\s*(.*)$/.exec(line) ?? [];
    if (!name || value === undefined) throw new Error(`A variable looks like NAME=value, not “${line}”.`);
    return [name, value.replace(/^(["'])(.*)\1$/, "$2")];
  };
  return Object.fromEntries(lines.filter((line) => line && !line.startsWith("#")).map(pairOf));
}

function Fields({ old, images }: { old?: Project; images: string[] }): VNode {
  const variables = Object.entries(old?.variables ?? {})
    .map((pair) => pair.join("="))
    .join("\n");
  const save = async (values: Values): Promise<void> => {
    const secrets = words(values("secrets"));
    const body = {
      name: old?.name ?? values("name"),
      repo: values("repo") || null,
      branch: values("branch") || null,
      setup: values("setup"),
      start: values("start"),
      image: values("image"),
      cpus: Number(values("cpus")),
      ram: values("ram"),
      disk: values("disk"),
      // A value with quotes or several lines would not be read back as it was.
      variables: values("variables") === variables ? old?.variables : variablesIn(values("variables")),
      secrets: values("which") === "all" ? null : secrets,
      allow: words(values("allow")),
    };
    await api(old ? "PATCH" : "POST", old ? pathOf(old.name) : "/projects", { body });
    moveOn(link("/settings/project", { name: body.name }));
  };
  const [which, setWhich] = useState(old?.secrets ? "some" : "all");
  return (
    <Form label={old ? "Save" : "Add"} submit={save}>
      {!old && <Field label="Name" name="name" placeholder="shop" required />}
      <RepoPicker repo={old?.repo} branch={old?.branch} />
      <Lines
        label="Setup script"
        name="setup"
        initial={old?.setup}
        hint="Runs once, and again when it or a lock file changes."
      />
      <Lines
        label="Start script"
        name="start"
        initial={old?.start}
        hint="Runs in the background whenever a task's machine starts."
      />
      <Select
        label="Image"
        name="image"
        options={images.map((name) => [name, name])}
        initial={old?.image ?? "default"}
      />
      <div class="line">
        <Field label="CPUs" name="cpus" type="number" min={1} defaultValue={`${old?.cpus ?? 2}`} required />
        <Field label="RAM" name="ram" defaultValue={sizeText(old?.ram ?? 2 ** 30)} required />
        <Field label="Disk" name="disk" defaultValue={sizeText(old?.disk ?? 20 * 2 ** 30)} required />
      </div>
      <Lines
        label="Variables"
        name="variables"
        initial={variables}
        hint="NAME=value, one a line. Agents can read them, so keep keys in secrets."
      />
      <Select
        label="Secrets"
        name="which"
        options={[
          ["all", "All of mine"],
          ["some", "Only some"],
        ]}
        initial={which}
        choose={setWhich}
      />
      {which === "some" && <Field label="Their names" name="secrets" defaultValue={old?.secrets?.join(" ")} />}
      <Field
        label="Allowed hosts"
        name="allow"
        defaultValue={old?.allow.join(" ")}
        hint="Beside your own rules, with spaces between them."
      />
    </Form>
  );
}

export function ProjectForm({ query }: { query: URLSearchParams }): VNode {
  const name = query.get("name");
  const get = async (): Promise<{ old?: Project; images: string[] }> => ({
    old: name ? await api<Project>("GET", pathOf(name)) : undefined,
    images: (await api<{ items: { name: string }[] }>("GET", "/images")).items.map((one) => one.name),
  });
  const loaded = useResource(`project-form:${name}`, { get });
  return (
    <Screen
      title={name ? `Change ${name}` : "Add a project"}
      back={name ? link("/settings/project", { name }) : "#/settings/projects"}
    >
      <Loaded from={loaded}>{(props) => <Fields {...props} />}</Loaded>
    </Screen>
  );
}

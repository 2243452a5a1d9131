import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { api, request } from "../lib/api";
import { parseGitDiff } from "../lib/diff";
import { count } from "../lib/format";
import { useResource } from "../lib/resource";
import type { Session } from "../lib/types";
import { Diff, Tally } from "../ui/Diff";
import { Check, Field, Form, Sheet, useAction, type Values } from "../ui/forms";
import { Icon } from "../ui/Icon";
import { Empty, Loaded, Problem } from "../ui/parts";

function Publish({ session }: { session: Session }): VNode {
  const { run, isBusy, error } = useAction();
  const [isDrafting, setDrafting] = useState(false);
  const [result, setResult] = useState<{ text: string; url?: string }>();
  const path = `/sessions/${session.id}`;

  const push = async (): Promise<void> => {
    const { branch, commit } = await api<{ branch: string; commit: string }>("POST", `${path}/push`, { seconds: 300 });
    setResult({ text: `Pushed ${commit.slice(0, 7)} to ${branch}.` });
  };
  const open = async (values: Values): Promise<void> => {
    const body = { title: values("title"), body: values("body"), draft: Boolean(values("draft")) };
    const made = await api<{ url: string; number: number }>("POST", `${path}/pull-request`, { body, seconds: 300 });
    setResult({ text: `Pull request #${made.number}`, url: /^https?:\/\//.test(made.url) ? made.url : undefined });
    setDrafting(false);
  };

  return (
    <div class="publish stack tight">
      {error && <Problem text={error} />}
      <p role="status">
        {result?.url ? (
          <a href={result.url} target="_blank" rel="noopener noreferrer">
            {result.text}
          </a>
        ) : (
          result?.text
        )}
      </p>
      <fieldset class="answers" disabled={isBusy}>
        <button onClick={() => run(push)}>{isBusy ? "Pushing…" : "Push"}</button>
        <button class="primary" onClick={() => setDrafting(true)}>
          Pull request
        </button>
      </fieldset>
      {isDrafting && (
        <Sheet title="Open a pull request" close={() => setDrafting(false)}>
          <Form label="Push and open" submit={open}>
            <Field label="Title" name="title" defaultValue={session.title} autocapitalize="sentences" required />
            <textarea aria-label="Description" name="body" placeholder="Description" rows={4} />
            <Check label="As a draft" name="draft" />
          </Form>
        </Sheet>
      )}
    </div>
  );
}

export function Changes({ session }: { session: Session }): VNode {
  const path = `/sessions/${session.id}/diff`;
  const diff = useResource(path, {
    get: async () => parseGitDiff(await (await request("GET", path)).text()),
    version: session.state,
  });
  return (
    <Loaded from={diff}>
      {(files) => (
        <>
          <div class="line">
            <p class="grow">
              {files.length > 0 && (
                <>
                  <b>{count(files.length, "file")}</b> <Tally files={files} />
                </>
              )}
            </p>
            <button class="round" aria-label="Refresh" onClick={diff.reload}>
              <Icon name="refresh" />
            </button>
          </div>
          {files.length === 0 && (
            <Empty icon="changes" title="No changes">
              What the agent changes in /workspace shows here.
            </Empty>
          )}
          {files.map((file, at) => (
            <Diff key={file.path} file={file} isOpen={at < 10 && file.lines.length < 300} />
          ))}
          {session.repo && files.length > 0 && <Publish session={session} />}
        </>
      )}
    </Loaded>
  );
}

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { api } from "../lib/api";
import { useList } from "../lib/resource";
import { moveOn } from "../lib/route";
import type { Model } from "../lib/types";
import { Field, Form, Remove, Select, tellError, type Values } from "../ui/forms";
import { Choice, Empty, Listed, Row } from "../ui/parts";
import { Screen } from "../ui/Screen";

const pathOf = (name: string): string => `/models/${encodeURIComponent(name)}`;

export function Models(): VNode {
  const models = useList<Model>("/models", { saved: true });
  return (
    <Screen title="Models" back="#/settings" primary={{ label: "Add a model", href: "#/settings/model" }}>
      <Listed
        from={models}
        empty={
          <Empty icon="spark" title="No models yet">
            Every agent but the shell needs one.
          </Empty>
        }
      >
        {({ name, url, is_default }) => (
          <Row key={name} title={name} detail={is_default ? `Default · ${url}` : url}>
            {!is_default && (
              <button onClick={() => void api("POST", `${pathOf(name)}/default`).then(models.reload, tellError)}>
                Make default
              </button>
            )}
            <Remove
              label={`Remove ${name}`}
              consequence="Its key is deleted."
              path={pathOf(name)}
              done={models.reload}
            />
          </Row>
        )}
      </Listed>
    </Screen>
  );
}

const providers: [string, string][] = [
  ["anthropic", "Anthropic"],
  ["openai", "OpenAI"],
  ["gemini", "Gemini"],
  ["other", "Other"],
];

export function NewModel({ query }: { query: URLSearchParams }): VNode {
  const [provider, setProvider] = useState("anthropic");
  const isOther = provider === "other";
  const isFirst = query.has("first");
  const add = async (values: Values): Promise<void> => {
    const body = {
      api: values("api") || provider,
      url: values("url") || null,
      id: values("id") || null,
      key: values("key"),
    };
    await api("PUT", pathOf(values("name")), { body });
    moveOn(isFirst ? "#/new" : "#/settings/models");
  };
  return (
    <Screen title="Add a model" back={isFirst ? "#/" : "#/settings/models"}>
      <Choice label="Provider" options={providers} value={provider} choose={setProvider} />
      <Form key={provider} label={isFirst ? "Add, and write a task" : "Add"} submit={add}>
        {isOther && (
          <Field
            label="Address"
            name="url"
            type="url"
            hint="As the server reaches it. Ollama's is http://127.0.0.1:11434."
            required
          />
        )}
        {isOther && (
          <Select
            label="API"
            name="api"
            options={[
              ["openai", "OpenAI's, as Ollama, llama.cpp and vLLM speak it"],
              ["anthropic", "Anthropic's"],
              ["gemini", "Gemini's"],
            ]}
          />
        )}
        <Field
          label="API key"
          name="key"
          type="password"
          required={!isOther}
          hint={
            isOther
              ? "Leave it empty if none is needed."
              : "From the provider's console: a subscription does not work. It stays on your server, and no agent sees it."
          }
        />
        <Field
          label="Model"
          name="id"
          required={isOther}
          hint={isOther ? "Its id on that server." : "Its id. Leave it empty, and each agent picks its usual one."}
        />
        <Field
          label="Name in Roost"
          name="name"
          defaultValue={isOther ? "local" : provider}
          hint="One of the same name is replaced."
          required
        />
      </Form>
    </Screen>
  );
}

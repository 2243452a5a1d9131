import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { api } from "../lib/api";
import { moment } from "../lib/format";
import { useList } from "../lib/resource";
import { Field, Form, Remove, Select, Sheet, tellError, type Values } from "../ui/forms";
import { Empty, Listed, Row } from "../ui/parts";
import { Screen } from "../ui/Screen";

export interface User {
  id: string;
  name: string;
  role: "administrator" | "member";
  email: string | null;
}

interface Invitation {
  link: string;
  url: string;
  code: string;
  expires_at: string;
}

const roles: [string, string][] = [
  ["member", "Member"],
  ["administrator", "Administrator"],
];

export function Team(): VNode {
  const users = useList<User>("/users");
  const [isAdding, setAdding] = useState(false);
  const [invited, setInvited] = useState<Invitation & { name: string }>();
  const invite = async ({ id, name }: User): Promise<void> =>
    setInvited({ name, ...(await api<Invitation>("POST", `/users/${id}/invitations`)) });
  const add = async (values: Values): Promise<void> => {
    const body = { name: values("name"), role: values("role"), email: values("email") || null };
    const user = await api<User>("POST", "/users", { body });
    users.reload();
    setAdding(false);
    await invite(user).catch(tellError);
  };
  return (
    <Screen title="Team" back="#/settings">
      <Listed from={users} empty={<Empty icon="people" title="No users" />}>
        {(user) => (
          <Row key={user.id} title={user.name} detail={[user.role, user.email].filter(Boolean).join(" · ")}>
            <button aria-label={`Invite ${user.name}`} onClick={() => void invite(user).catch(tellError)}>
              Invite
            </button>
            <Remove
              label={`Remove ${user.name}`}
              consequence="Their sessions, machines, memory, secrets and records go for good."
              path={`/users/${user.id}`}
              done={users.reload}
            />
          </Row>
        )}
      </Listed>
      <button onClick={() => setAdding(true)}>Add a user</button>
      {isAdding && (
        <Sheet title="Add a user" close={() => setAdding(false)}>
          <Form label="Add" submit={add}>
            <Field label="Name" name="name" required />
            <Field label="Email" name="email" type="email" hint="Only if they sign in through your provider." />
            <Select label="Role" name="role" options={roles} />
          </Form>
        </Sheet>
      )}
      {invited && (
        <Sheet title={`Send these to ${invited.name}`} close={() => setInvited(undefined)}>
          <Field label="In a browser" name="link" value={invited.link} readOnly />
          <Field label="In a terminal" name="code" value={`roost login ${invited.url} ${invited.code}`} readOnly />
          <p class="soft">Each works once, until {moment(invited.expires_at)}.</p>
        </Sheet>
      )}
    </Screen>
  );
}

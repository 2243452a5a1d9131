// Markdown becomes elements by way of tokens, and never by way of HTML. So what an agent writes can only be text.

import { type MarkedToken, Marked, type Token, type Tokens, type TokenizerExtension } from "marked";
import { type ComponentChildren, Fragment, h, type VNode } from "preact";
import { useMemo } from "preact/hooks";
import { tell, tellError } from "./forms";

/** Gives the address of a link that is not to the web, if it leads anywhere. */
export type Resolver = (target: string) => string | undefined;

const wikiLinks: TokenizerExtension = {
  name: "wiki",
  level: "inline",
  start: (source) => source.indexOf("[["),
  tokenizer(source) {
    const [raw, target, label] = /^\[\[([^\][|#\n]+)(?:#[^\][|\n]*)?(?:\|([^\][\n]*))?\]\]/.exec(source) ?? [];
    if (!raw || !target) return undefined;
    return { type: "link", raw, href: target.trim(), tokens: [{ type: "escape", raw, text: label ?? target }] };
  },
};

const forReplies = new Marked({ breaks: true });
const forNotes = new Marked({ extensions: [wikiLinks] });

const entities: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0" };

const decode = (text: string): string =>
  text.replace(/&(?:(amp|lt|gt|quot|apos|nbsp)|#(\d{1,5}|x[\da-f]{1,5}));/g, (_, name?: string, number?: string) =>
    name ? (entities[name] ?? "") : String.fromCodePoint(Number(`0${number ?? ""}`)),
  );

function linkTo(href: string, raw: string, label: ComponentChildren, resolve?: Resolver): ComponentChildren {
  if (/^(https?:\/\/|mailto:)/i.test(href)) {
    return (
      <a href={decode(href)} target="_blank" rel="noopener noreferrer">
        {label}
      </a>
    );
  }
  const inside = resolve?.(href);
  return inside ? <a href={inside}>{label}</a> : raw;
}

function Code({ text }: { text: string }): VNode {
  const copy = (): void => void navigator.clipboard.writeText(text).then(() => tell("Copied."), tellError);
  return (
    <div class="code">
      <pre tabIndex={0}>{text}</pre>
      {isSecureContext && <button onClick={copy}>Copy</button>}
    </div>
  );
}

function table({ header, rows }: Tokens.Table, resolve?: Resolver): VNode {
  const row = (cells: Tokens.TableCell[]): VNode =>
    h(
      "tr",
      null,
      ...cells.map((cell) => h(cell.header ? "th" : "td", { class: cell.align }, all(cell.tokens, resolve))),
    );
  return (
    <div class="table" tabIndex={0}>
      <table>
        <thead>{row(header)}</thead>
        <tbody>{rows.map(row)}</tbody>
      </table>
    </div>
  );
}

function one(token: MarkedToken, resolve?: Resolver): ComponentChildren {
  const inner = "tokens" in token && token.tokens ? all(token.tokens, resolve) : undefined;
  switch (token.type) {
    case "paragraph":
      return <p>{inner}</p>;
    case "heading":
      return h(`h${Math.min(token.depth + 1, 6)}`, null, inner);
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return h(token.type, null, inner);
    case "br":
    case "hr":
      return h(token.type, null);
    case "list":
      return h(token.ordered ? "ol" : "ul", { start: token.start || undefined }, all(token.items, resolve));
    case "list_item":
      return h("li", null, token.task && (token.checked ? "☑ " : "☐ "), inner);
    case "code":
      return <Code text={token.text} />;
    case "codespan":
      return <code>{token.text}</code>;
    case "table":
      return table(token, resolve);
    case "link":
      return linkTo(token.href, token.raw, inner, resolve);
    case "image":
      // To load it would tell its host whatever the agent put in the address.
      return linkTo(token.href, token.raw, `Image: ${token.text || token.href}`, resolve);
    case "text":
      return inner ?? decode(token.text);
    case "escape":
      return token.text;
    case "html":
      return token.block ? <p class="verbatim">{token.raw.trimEnd()}</p> : token.raw;
    case "space":
    case "def":
      return null;
  }
}

const all = (tokens: Token[], resolve?: Resolver): VNode =>
  h(Fragment, null, ...tokens.map((token) => one(token as MarkedToken, resolve)));

/** The lexer takes quadratic time over some runs of marks, and nests as deep as it is told to. */
function isTooOdd(text: string): boolean {
  if (text.length > 200_000 || text.split("\n").some((line) => line.length > 10_000 || /[*_[>]{100}/.test(line)))
    return true;
  let [work, marks, fence] = [0, 0, ""];
  for (const line of text.split("\n")) {
    const [, opening = "", rest = ""] = /^ {0,3}(`{3,}(?=[^`]*$)|~{3,})(.*)/.exec(line) ?? [];
    if (fence) {
      if (opening.startsWith(fence) && !rest.trim()) fence = "";
    } else if (opening || !line.trim()) {
      [marks, fence] = [0, opening];
    } else {
      // An item of a list is lexed by itself.
      if (/^\s*([-*+]|\d+\.) +\S/.test(line)) marks = 0;
      const more = line.split(/[*_[~]/).length - 1;
      marks += more;
      work += more * marks;
    }
  }
  return work > 1_000_000;
}

/** With `resolve`, the text is a note, and `[[name]]` is a link. */
export function Markdown({ text, resolve }: { text: string; resolve?: Resolver }): VNode {
  const content = useMemo(() => {
    try {
      if (!isTooOdd(text)) return all((resolve ? forNotes : forReplies).lexer(text), resolve);
    } catch {
      // It is shown as it is.
    }
    return <p class="verbatim">{text}</p>;
  }, [text, resolve]);
  return <div class="markdown">{content}</div>;
}

import js from "../../web/node_modules/@eslint/js/src/index.js";

const globals = ["Blob", "Buffer", "FormData", "fetch", "process", "setTimeout"];

export default [
  js.configs.recommended,
  { languageOptions: { globals: Object.fromEntries(globals.map((name) => [name, "readonly"])) } },
];

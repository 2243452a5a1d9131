// Bundles the app into one file for the server to embed: a line of JSON that describes each file, and then their bytes.

import { createHash } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, extname } from "node:path";
import { argv } from "node:process";
import { Buffer } from "node:buffer";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { buildSync } from "esbuild";

const types = {
  ".css": "text/css",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".png": "image/png",
  ".svg": "image/svg+xml",
  ".webmanifest": "application/manifest+json",
};
const options = { bundle: true, minify: true, write: false, outdir: "out", target: ["es2022", "safari16"] };
const hash = (bytes) => createHash("sha256").update(bytes).digest("hex").slice(0, 16);

const files = new Map(readdirSync("static").map((name) => [name, readFileSync(`static/${name}`)]));
const { outputFiles } = buildSync({
  ...options,
  entryPoints: { main: "src/main.tsx", style: "src/styles/all.css" },
  entryNames: "[name]-[hash]",
  format: "esm",
  splitting: true,
});
const hashed = outputFiles.map((file) => basename(file.path));
outputFiles.forEach((file, at) => files.set(hashed[at], Buffer.from(file.contents)));

// The page says {{main}} for the file whose name begins so.
const nameOf = (_, start) => hashed.find((name) => name.startsWith(`${start}-`));
files.set("index.html", Buffer.from(String(files.get("index.html")).replace(/{{(\w+)}}/g, nameOf)));

// The terminal and the desktop's viewer are large, and of no use offline.
const shell = ["./", "icon.svg", ...hashed.filter((name) => !/^(terminal|viewer)-/.test(name))];
const define = { SHELL: JSON.stringify(shell), VERSION: JSON.stringify(hash(Buffer.concat([...files.values()]))) };
const [worker] = buildSync({ ...options, entryPoints: ["worker/worker.ts"], define }).outputFiles;
files.set("worker.js", Buffer.from(worker.contents));

const index = {};
const pieces = [];
let offset = 0;
for (const [name, bytes] of files) {
  const forms = { identity: bytes, gzip: gzipSync(bytes, { level: 9 }), br: brotliCompressSync(bytes) };
  const codings = {};
  for (const [coding, piece] of Object.entries(forms)) {
    if (piece !== bytes && piece.length > bytes.length * 0.9) continue;
    codings[coding] = [offset, piece.length];
    pieces.push(piece);
    offset += piece.length;
  }
  index[name] = { type: types[extname(name)], tag: hash(bytes), is_immutable: hashed.includes(name), codings };
}
writeFileSync(argv[2], Buffer.concat([Buffer.from(`${JSON.stringify(index)}\n`), ...pieces]));

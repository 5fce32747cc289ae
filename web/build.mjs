// Builds dist, which is committed and embedded. The same sources give the same bytes.
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { relative } from "node:path";
import { build } from "esbuild";

process.chdir(import.meta.dirname);
const common = { bundle: true, minify: true, target: ["es2022", "safari16"], legalComments: "none" };
const { metafile, outputFiles } = await build({
  ...common,
  entryPoints: ["src/main.tsx", "src/styles/app.css"],
  outdir: "dist/assets",
  entryNames: "[name]-[hash]",
  splitting: true,
  format: "esm",
  metafile: true,
  write: false,
});

// Go embeds this folder, so it is never left empty.
for (const file of outputFiles) writeFileSync(file.path, file.contents);
const built = new Set(Object.keys(metafile.outputs));
for (const name of readdirSync("dist/assets")) if (!built.has(`dist/assets/${name}`)) rmSync(`dist/assets/${name}`);
cpSync("static", "dist", { recursive: true });

const outputOf = (entry) => Object.keys(metafile.outputs).find((path) => metafile.outputs[path].entryPoint === entry);
const url = (path) => `%ROOT%${relative("dist", path).replaceAll("\\", "/")}`;
const script = outputOf("src/main.tsx");
const shared = metafile.outputs[script].imports.filter(({ kind }) => kind === "import-statement");
const tags = [
  `<link rel="stylesheet" href="${url(outputOf("src/styles/app.css"))}">`,
  ...shared.map(({ path }) => `<link rel="modulepreload" href="${url(path)}">`),
  `<script type="module" src="${url(script)}"></script>`,
];
writeFileSync(
  "dist/index.html",
  readFileSync("src/index.html", "utf8").replace("<!-- assets -->", tags.join("\n    ")),
);

// A service worker's scope is its folder, so it sits at the root under a fixed name.
const assets = [...built].map((path) => path.slice("dist/".length)).sort();
await build({
  ...common,
  entryPoints: ["src/worker/sw.ts"],
  outdir: "dist",
  define: { ASSETS: JSON.stringify(assets), "import.meta.url": "undefined" },
});

// The bundle carries other people's code, so it carries their licences.
const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const notices = Object.entries(dependencies).map(([name, version]) => {
  const folder = `node_modules/${name}`;
  const { license, homepage, repository } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const texts = readdirSync(folder).filter((file) => /^licen[cs]e/i.test(file));
  const heading = `${name} ${version} (${license})\n${homepage ?? repository?.url ?? repository}\n`;
  return [heading, ...texts.sort().map((file) => readFileSync(`${folder}/${file}`, "utf8"))].join("\n");
});
writeFileSync("dist/licenses.txt", notices.join("\n----\n\n"));

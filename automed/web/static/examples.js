// A curl command for each route of the API, with this model's own fields and classes.
import { number } from "./wording.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const json = (body) => `--json ${quoted(JSON.stringify(body))}`;

function sample({ kind, range, categories }) {
  if (kind === "date") return "2024-01-31";
  return kind === "number" ? Number(number((range[0] + range[1]) / 2)) : categories[0];
}

/** Pairs of a route, such as "post /api/predict", and its command. */
export function examples(model, needsToken) {
  const values = Object.fromEntries(model.fields.map((field) => [field.name, sample(field)]));
  const findings = model.fields.length ? { values } : {};
  if (model.image?.outline) findings.outline = JSON.parse("[[30,30],[60,30],[60,60],[30,60]]");
  if (model.image?.spacing) findings.spacing = model.image.spacing_range?.[0] ?? 0.1;

  const token = needsToken ? ' -H "Authorization: Bearer $AUTOMED_TOKEN"' : "";
  const curl = (path, rest = "") =>
    `curl${token} ${quoted(`${location.origin}/api/${path}`)} ${rest}`.trim();
  // An image is too long for a command line, so it comes through a pipe.
  const withImage = (path, body) => {
    const start = quoted(JSON.stringify({ ...body, image: "" }).slice(0, -2));
    const image = "base64 < image.png | tr -d '\\r\\n'";
    return `{ printf %s ${start}; ${image}; printf '"}'; } |\n  ${curl(path, "--json @-")}`;
  };
  const withScans = (path, body) => {
    const part = (name) =>
      `printf %s ${quoted(`${JSON.stringify(name)}:[{"name":".nii.gz","content":"`)}; ` +
      `base64 < ${quoted(`${name}.nii.gz`)} | tr -d '\\r\\n'; printf '"}]'`;
    const start = quoted(JSON.stringify({ ...body, scans: {} }).slice(0, -2));
    const files = model.scans.map(part).join("; printf ,; ");
    return `{ printf %s ${start}; ${files}; printf '}}'; } |\n  ${curl(path, "--json @-")}`;
  };
  const plain = (path, body) => (model.scans.length ? withScans(path, body) : curl(path, json(body)));
  const post = (path, body) => (model.image ? withImage(path, body) : plain(path, body));
  const row = [Object.keys(values), Object.values(values)].map((cells) => cells.join("\t"));
  const diagnosis = model.classes[0];

  return Object.entries({
    "get /api/model": curl("model"),
    "post /api/predict": post("predict", findings),
    "post /api/predict/table": curl("predict/table?format=csv", "--data-binary @new.csv"),
    "post /api/paste": model.fields.length && curl("paste", json({ text: row.join("\n") })),
    "post /api/display": model.image && curl("display", "--data-binary @image.png -o shown.png"),
    "post /api/cases": post("cases", { ...findings, patient: "EXAMPLE-1" }),
    "get /api/cases": curl("cases?unconfirmed=true"),
    "get /api/cases.csv": curl("cases.csv"),
    "put /api/cases/{id}/diagnosis": curl("cases/1/diagnosis", `-X PUT ${json({ diagnosis })}`),
    "put /api/cases/{id}/patient": curl("cases/1/patient", `-X PUT ${json({ patient: "P070" })}`),
    "get /api/cases/{id}/values": curl("cases/1/values"),
    "put /api/cases/{id}/values": curl("cases/1/values", `-X PUT ${json({ values })}`),
    "delete /api/cases/{id}": curl("cases/1", "-X DELETE"),
    "get /api/status": curl("status"),
    "get /api/generations": curl("generations"),
  }).filter(([route, command]) => command && !(model.no_cases && route.includes("cases")));
}

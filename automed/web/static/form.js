// The fields that a model needs beside any image.
import { call } from "./api.js";
import { $, element, fill, latestOnly, reporting, wrapping } from "./dom.js";
import { number } from "./wording.js";

const MANY = 16;
const LONGEST_LIST = 30;

export function control({ name, kind, range, categories }, at) {
  // Plain text, since a browser's date field silently drops what it cannot read.
  if (kind === "date") return [element("input", { placeholder: "YYYY-MM-DD" })];
  if (kind === "number") {
    return [
      element("input", { inputMode: "decimal", placeholder: range.map(number).join(" to ") }),
    ];
  }
  // Text with suggestions, as a new patient may have a category that training lacked.
  const options = categories.map((each) => new Option(each));
  const placeholder = categories.slice(0, LONGEST_LIST).join(", ");
  const input = element("input", { placeholder, title: `${name}: ${placeholder}` });
  input.setAttribute("list", `categories-${at}`);
  return [input, element("datalist", { id: `categories-${at}` }, options)];
}

export function startForm(model, onChange, onNewRow) {
  const latest = latestOnly();
  const unused = new Set(model.unused);
  const fields = model.fields.map((field, at) => {
    const [input, ...rest] = control(field, at);
    const label = element(
      "label",
      { className: "field" },
      element("span", {}, wrapping(field.name), unused.has(field.name) ? " (not used)" : ""),
      input,
    );
    return { name: field.name, input, shown: element("div", {}, label, rest) };
  });

  function changed() {
    const filled = fields.filter(({ input }) => input.value.trim()).length;
    $("filled").textContent = `${filled} of ${fields.length} filled. Leave unknown values empty.`;
    onChange();
  }

  function reset() {
    latest();
    for (const { input } of fields) input.value = "";
    changed();
  }

  fill(
    $("fields"),
    fields.map(({ shown }) => shown),
  );
  $("values").hidden = false;
  $("fields").oninput = changed;
  $("field-search").hidden = fields.length <= MANY;
  $("field-search").oninput = ({ target }) => {
    const wanted = target.value.trim().toLowerCase();
    for (const { name, shown } of fields) shown.hidden = !name.toLowerCase().includes(wanted);
  };
  // A row copied from a spreadsheet is a new patient, whichever field it is pasted into.
  $("fields").onpaste = reporting("findings-problem", async (event) => {
    const text = event.clipboardData.getData("text");
    if (!/\t|\n\s*\S/.test(text)) return;
    event.preventDefault();
    const pasted = await latest(call("POST", "paste", { text })); // A refusal keeps the form.
    onNewRow();
    for (const { name, input } of fields) input.value = pasted[name];
    changed();
  });
  reset();
  const values = () => Object.fromEntries(fields.map(({ name, input }) => [name, input.value]));
  return { findings: () => ({ values: values() }), reset };
}

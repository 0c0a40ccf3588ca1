// The image of the patient in hand, its outline and its pixel size.
import { checkSize, send } from "./api.js";
import { $, onFile, reporting } from "./dom.js";
import { listen } from "./gestures.js";
import { Viewer } from "./viewer.js";
import { number } from "./wording.js";

const MOST_POINTS = 2000; // As many as the API takes.

const base64 = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1]);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

export function startImaging(model, onChange, onNewImage) {
  const needs = model.image;
  const viewer = new Viewer($("canvas"), onChange);
  let content = null;
  let opened = 0;

  function show(image, encoded, stated) {
    content = encoded;
    viewer.show(image);
    $("drop-hint").hidden = Boolean(image);
    $("spacing").value = ""; // Another image's must never be used by mistake.
    $("spacing-row").hidden =
      !needs.spacing || (needs.spacing === "millimetres" && Boolean(stated));
    $("spacing-help").textContent = spacingHelp(needs, stated);
  }

  function reset() {
    opened += 1;
    onNewImage();
    show(null, null, null);
  }

  const open = reporting("findings-problem", async (file) => {
    reset();
    const mine = opened;
    checkSize(file, model.max_upload_bytes * 0.7); // Base64 adds a third.
    const [response, encoded] = await Promise.all([send("POST", "display", file), base64(file)]);
    const image = await createImageBitmap(await response.blob());
    if (mine === opened) show(image, encoded, JSON.parse(response.headers.get("Pixel-Spacing")));
  });

  function findings() {
    if (!content) throw new Error("Open an image first.");
    const step = Math.ceil(viewer.points.length / MOST_POINTS);
    return {
      image: content,
      outline: viewer.points.filter((_, at) => at % step === 0),
      spacing: spacing(),
    };
  }

  $("imaging").hidden = false;
  $("whole-image").hidden = needs.outline;
  for (const each of document.querySelectorAll(".outlining")) each.hidden = !needs.outline;
  onFile($("image-file"), open);
  listen(viewer, () => needs.outline && $("move").ariaPressed !== "true");
  $("move").onclick = () => ($("move").ariaPressed = String($("move").ariaPressed !== "true"));
  $("zoom-in").onclick = () => viewer.zoom(1.25);
  $("zoom-out").onclick = () => viewer.zoom(0.8);
  $("fit").onclick = () => viewer.fit();
  $("undo").onclick = () => viewer.undo();
  $("erase").onclick = () => viewer.begin([]);
  $("spacing").oninput = onChange;
  reset();
  return { findings, reset };
}

function spacing() {
  const typed = $("spacing").value.trim().replace(",", ".");
  if (typed && !(Number(typed) > 0)) throw new Error("Write the pixel size as one number above 0.");
  return typed ? Number(typed) : null;
}

function spacingHelp(needs, stated) {
  if (needs.spacing !== "typed") return "In millimetres, for a file that does not state it.";
  const range = needs.spacing_range
    ? `, which ran from ${needs.spacing_range.map(number).join(" to ")}`
    : "";
  const own = stated ? ` This file states ${number(stated[0])} mm.` : "";
  return `In the unit of the training column ${needs.spacing_column}${range}.${own}`;
}

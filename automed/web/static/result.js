// A prediction, and what drove it.
import { $, element, fill, hint, wrapping } from "./dom.js";
import { counted, day, figure, number, percent } from "./wording.js";

const place = (share) => `${100 * share}%`;
const part = (name, style) => element("span", { className: name, style });

export function clearResult() {
  fill($("result"), hint("Give the findings, and press Predict."));
  $("drivers").hidden = true;
}

export function showResult(model, reading) {
  const warning = reading.warning && [
    element("strong", {}, "Treat with caution"),
    `: ${reading.warning}.`,
  ];
  fill(
    $("result"),
    warning && element("p", { id: "warning", className: "caution" }, warning),
    prediction(model, reading.shown),
    hint(`From generation ${reading.generation}.`),
  );
  $("drivers").hidden = false;
  fill($("drivers"), element("h2", {}, "What drove it"), drivers(model, reading));
}

function prediction(model, shown) {
  const { figure: value, words, threshold, earlier_risks, shares, is_ordered, decision } = shown;
  const headline = [element("strong", { id: "risk" }, figure(model, value)), words];
  const earlier = Object.entries(earlier_risks).map(([title, share]) =>
    element("p", {}, `${percent(share)} risk of ${title}`),
  );
  const bars = Object.entries(shares)
    .sort(([, a], [, b]) => (is_ordered ? 0 : b - a))
    .map(([name, share]) => byClass(name, [part("bar", { width: place(share) })], percent(share)));
  return [
    element("p", { className: "headline" }, headline),
    threshold !== null && againstThreshold(value, threshold),
    earlier,
    bars.length > 0 && element("div", { className: "classes" }, bars),
    decision && sentence(...decision),
  ];
}

function againstThreshold(risk, threshold) {
  const marks = [part("bar", { width: place(risk) }), part("mark", { left: place(threshold) })];
  return element("div", { className: `track ${risk >= threshold ? "raised" : ""}` }, marks);
}

function sentence(before, decided, after) {
  return element("p", {}, before, element("strong", { id: "called" }, decided), after);
}

function byClass(name, marks, text) {
  const track = element("div", { className: "track" }, marks);
  return [element("span", {}, name), track, element("span", {}, text)];
}

function drivers(model, reading) {
  if (model.fine_tuned)
    return hint("A fine-tuned network reads pixels, so it has no features to show.");
  if (!reading.drivers.length)
    return hint("No feature moved this prediction noticeably.");
  const byTitle = (byName) =>
    Object.fromEntries(Object.entries(byName).map(([name, each]) => [model.titles[name], each]));
  const titled = (each) => ({ ...each, ranges: byTitle(each.ranges), shares: byTitle(each.shares) });
  const isDate = (name) => model.fields.some((each) => each.name === name && each.kind === "date");
  return [
    reading.drivers.map((each) => driver(model, titled(each), isDate(each.feature) ? day : number)),
    element(
      "div",
      { className: "row" },
      element("strong", { className: "grow" }, "All other features"),
      points(model, reading.other_effects),
    ),
    hint(
      `These are SHAP values. Added to ${figure(model, reading.base)}, the mean for the training cohort, ` +
        `they give this patient's ${reading.shown.explained}. They show what the model uses, not ` +
        "causes. Bars cover the middle 50% and 90% of each group of training rows; the line is this patient.",
    ),
  ];
}

function points(model, effect) {
  const size = model.is_share ? `${Math.abs(100 * effect).toFixed(1)} points` : number(Math.abs(effect));
  const text = `${effect > 0 ? "+" : "−"}${size}`;
  return element("span", { className: effect > 0 ? "up" : "down" }, text);
}

function driver(model, { feature, companions, effect, value, percentile, ranges, shares }, written) {
  const facts =
    percentile === null
      ? (value ?? "Unknown, so the model used the training patients' values")
      : `${written(value)}, percentile ${Math.round(percentile)}`;
  const others = companions.length
    ? `, together with ${counted(companions.length, "related feature")}`
    : "";
  const rows = Object.entries(shares).map(([name, share]) =>
    byClass(name, [part("bar", { width: place(share) })], `${Math.round(100 * share)}% have it`),
  );
  return element(
    "div",
    { className: "driver" },
    element(
      "div",
      { className: "row" },
      element("strong", { className: "grow" }, wrapping(feature)),
      points(model, effect),
    ),
    element("p", { className: "hint", title: companions.join("\n") }, facts, others),
    element("div", { className: "classes" }, rows, spreads(ranges, value, written)),
  );
}

function spreads(ranges, value, written) {
  const all = [value, ...Object.values(ranges).flat()];
  const [least, most] = [Math.min(...all), Math.max(...all)];
  const share = (each) => (each - least) / (most - least || 1);
  const span = (name, low, high) =>
    part(name, { left: place(share(low)), width: place(share(high) - share(low)) });
  return Object.entries(ranges).map(([name, [p5, p25, median, p75, p95]]) => {
    const marks = [
      span("bar wide", p5, p95),
      span("bar", p25, p75),
      part("mark", { left: place(share(value)) }),
    ];
    return byClass(name, marks, `median ${written(median)}`);
  });
}

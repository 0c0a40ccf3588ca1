// Numbers as text.

/** Never 0% or 100%, of which no model is sure. */
export function percent(share) {
  if (share < 0.001) return "<0.1%";
  return share > 0.999 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}

export function number(value) {
  return String(Math.abs(value) >= 1000 ? Math.round(value) : Number(value.toPrecision(3)));
}

/** The word joiners keep a line from breaking at the dash. */
export function interval(found) {
  if (!found) return "–";
  return `${found.value.toFixed(3)} (${found.low.toFixed(3)}\u2060–\u2060${found.high.toFixed(3)})`;
}

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** What the model predicts, which need not be a probability. */
export const figure = (model, value) => (model.is_share ? percent(value) : number(value));

export const day = (since1970) => new Date(since1970 * 864e5).toISOString().slice(0, 10);

export const when = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

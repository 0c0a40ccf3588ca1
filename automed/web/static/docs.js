// The API's reference, drawn from its OpenAPI description.
import { $, element, table } from "./dom.js";

const api = await (await fetch("/openapi.json")).json();

function typeOf(schema = {}) {
  if (schema.$ref) {
    const name = schema.$ref.split("/").pop();
    return [element("a", { href: `#${name}` }, name)];
  }
  if (schema.anyOf) return schema.anyOf.flatMap((each) => [" or ", ...typeOf(each)]).slice(1);
  if (schema.enum) return [schema.enum.join(" or ")];
  if (schema.items) return ["list of ", ...typeOf(schema.items)];
  if (schema.additionalProperties) return ["names to ", ...typeOf(schema.additionalProperties)];
  return [schema.format === "binary" ? "the file itself" : schema.type];
}

function bodyOf({ content = {} }) {
  const kinds = Object.entries(content).map(([kind, { schema }]) =>
    schema?.$ref || schema?.type ? typeOf(schema) : kind,
  );
  return kinds.flatMap((each) => [" or ", each]).slice(1);
}

function card(id, title, description = "", headings, rows) {
  const parts = description.replaceAll("``", "`").split("`");
  const text = parts.map((part, at) => (at % 2 ? element("code", {}, part) : part));
  const heading = element("h2", {}, element("code", {}, title));
  return element(
    "section",
    { id, className: "card" },
    heading,
    element("p", {}, text),
    table(headings, rows),
  );
}

function route(
  path,
  method,
  { operationId, description, parameters = [], requestBody, responses },
) {
  const rows = parameters.map((each) => [`${each.name} (${each.in})`, typeOf(each.schema)]);
  if (requestBody) rows.push(["body", bodyOf(requestBody)]);
  for (const [status, answer] of Object.entries(responses)) {
    rows.push([`answer ${status}`, bodyOf(answer)]);
  }
  return card(operationId, `${method.toUpperCase()} ${path}`, description, ["Part", "Type"], rows);
}

function shape([name, { description, properties }]) {
  const rows = Object.entries(properties).map(([key, each]) => [
    key,
    typeOf(each),
    each.description,
  ]);
  return card(name, name, description, ["Field", "Type", "Meaning"], rows);
}

$("reference").append(
  ...Object.entries(api.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => route(path, method, operation)),
  ),
  ...Object.entries(api.components.schemas).map(shape),
);

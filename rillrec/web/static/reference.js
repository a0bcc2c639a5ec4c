// The OpenAPI description as a page, with a form to try each call.

import { call, exchange, queryString } from "./shared/api.js";
import { fill, h, joined } from "./shared/dom.js";
import * as format from "./shared/format.js";
import { badge, card, heading, message, panel, table } from "./shared/widgets.js";

const EXAMPLE_BODY = '{"type": "rating", "user": "ann", "item": "dune", "rating": 5}';

const alternatives = (schema) => schema.anyOf ?? schema.oneOf ?? [];
const described = (schema) => schema.description ?? alternatives(schema).map(described).find(Boolean) ?? "";
const nameOf = (schema) => schema.$ref?.split("/").pop();

function typeOf(schema) {
  if (schema.$ref) return h("a.accent", { href: `#${nameOf(schema)}` }, nameOf(schema));
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (alternatives(schema).length) return joined(alternatives(schema).map(typeOf), " | ");
  if (schema.type === "array")
    return ["[", joined((schema.prefixItems ?? [schema.items ?? {}]).map(typeOf), ", "), "]"];
  const range =
    schema.minimum != null && schema.maximum != null ? ` ${schema.minimum}–${format.number(schema.maximum)}` : "";
  return (schema.format ?? schema.type ?? "any") + range;
}

const COLUMNS = {
  Name: ({ name, required }) => h("span.unbroken", h("code", name), required && badge("required")),
  Meaning: ({ schema }) => [h("span.type", typeOf(schema)), h("small", message(described(schema)))],
};

function operation([path, method, { summary, parameters, requestBody, responses }]) {
  const schemaOf = (part) => part?.content?.["application/json"].schema;
  const shape = (label, schema) => schema && h("p", h("span.quiet", `${label} `), h("span.type", typeOf(schema)));
  const lateness = ({ required, schema }) => (required ? 0 : schema.type === "array" ? 2 : 1);
  parameters.sort((a, b) => lateness(a) - lateness(b));
  const inputs = new Map(parameters.map((parameter) => [parameter.name, input(parameter)]));
  const body = requestBody && h("textarea", { rows: 3, "aria-label": "Body", spellcheck: "false" }, EXAMPLE_BODY);
  const answer = h("div.stack.tight", { role: "status" });

  async function onsubmit(event) {
    event.preventDefault();
    const query = Object.fromEntries([...inputs].map(([name, each]) => [name, each.value.split("\n")]));
    const target = path + queryString(query);
    fill(answer, await answerTo(method, target, body?.value).catch((error) => h("p.failure", error.message)));
  }

  return h(
    "details.card.operation",
    h(
      "summary",
      badge(method.toUpperCase(), method === "get" ? "accent" : "warning"),
      h("code", path),
      h("span.quiet", message(summary)),
    ),
    h(
      "form.stack",
      { onsubmit },
      parameters.length > 0 && table({ ...COLUMNS, Value: ({ name }) => inputs.get(name) }, parameters),
      shape("Takes", schemaOf(requestBody)),
      body,
      h("div.sending", shape("Answers", schemaOf(responses[200])), h("button.primary", "Send")),
      answer,
    ),
  );
}

function input({ name, required, schema }) {
  if (schema.type === "array")
    return h("textarea", { "aria-label": name, required, rows: 1, placeholder: "One a line" });
  return h("input", { "aria-label": name, required, placeholder: String(schema.default ?? "") });
}

async function answerTo(method, target, body) {
  const began = performance.now();
  const response = await exchange(`.${target}`, { method, body });
  const text = await response.text();
  const shown = response.headers.get("Content-Type")?.includes("json")
    ? JSON.stringify(JSON.parse(text), null, 2)
    : text;
  return [
    h("small", `${response.status} in ${format.duration(performance.now() - began)} · ${target}`),
    h("pre", { tabindex: 0 }, shown),
  ];
}

function schemaCard([name, { description, properties = {}, required = [] }]) {
  const fields = Object.entries(properties).map(([name, schema]) => ({
    name,
    schema,
    required: required.includes(name),
  }));
  const element = card([name, description].filter(Boolean), table(COLUMNS, fields));
  element.id = name;
  return element;
}

function page({ info, paths, components }) {
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map((each) => [path, ...each]),
  );
  const about = `rillrec ${info.version}. Errors are 4xx with a \`detail\` that names the cause, or 503 while a service is away.`;
  return [
    heading("HTTP API", [message(about), " This page is drawn from ", h("code", "/openapi.json"), "."]),
    h("div.stack.tight", operations.map(operation)),
    h("h2.section", "Types"),
    h(
      "div.schemas",
      Object.entries(components.schemas)
        .sort(([a], [b]) => a.localeCompare(b))
        .map(schemaCard),
    ),
  ];
}

fill(
  document.querySelector("main"),
  panel(() => call("openapi.json"), page),
);

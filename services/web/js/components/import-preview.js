/** What an import would send: the column of each field, the first rows and the rejections. */

import { h } from "../dom.js";
import { capitalize, formatCount, formatDate } from "../format.js";
import { renderSelect } from "./filters.js";
import { renderCard, renderField, renderNote, renderTable } from "./layout.js";

const IGNORED = "-";
/** The option that gives every row the same value; no column name can start with a line break. */
const CONSTANT = "\nconstant";
const CONSTANT_FIELDS = ["venue", "user"];

/** Converts the choices, `{ field: { column, constant } }`, to the API's `columns` and `set`. */
export function buildMappingQuery(choices, columns) {
  const entries = Object.entries(choices);
  // These names would be misread, or are not in the file, so the column is given by number.
  const getReference = (column) =>
    /,|^(column )?\d+$/.test(column) ? columns.indexOf(column) + 1 : column;
  return {
    columns: entries
      .map(
        ([field, { column }]) => `${field}=${column === CONSTANT ? IGNORED : getReference(column)}`,
      )
      .join(","),
    set: entries
      .filter(([, { constant }]) => constant)
      .map(([field, { constant }]) => `${field}=${constant}`),
  };
}

/** `onChange(field, choice)` receives each edit of the mapping. */
export function renderMapping({ fields, columns }, choices, onChange) {
  function renderFieldChoice({ name, source, is_required: isRequired }) {
    const { column = source ?? IGNORED, constant = "" } = choices[name] ?? {};
    const select = renderSelect(
      { [IGNORED]: isRequired ? "Choose a column" : "None" },
      { "data-key": `field ${name}`, onchange: () => onChange(name, { column: select.value }) },
    );
    const values = new Set([...columns, column]);
    for (const value of values)
      if (![IGNORED, CONSTANT].includes(value)) select.add(new Option(value, value));
    if (CONSTANT_FIELDS.includes(name)) select.add(new Option("The same for every row…", CONSTANT));
    select.value = column;
    const input = h("input", {
      value: constant,
      maxlength: 256,
      "aria-label": `The ${name} of every row`,
      "data-key": `constant ${name}`,
      onchange: () => onChange(name, { column, constant: input.value.trim() }),
    });
    const label = `${capitalize(name.replaceAll("_", " "))}${isRequired ? " (required)" : ""}`;
    return h("div.stack.tight", renderField(label, select), column === CONSTANT && input);
  }
  return renderCard(
    { title: "Columns", subtitle: "The column that each field is taken from" },
    h("div.mapping", fields.map(renderFieldChoice)),
  );
}

function formatCell(field, value) {
  if (value === undefined) return "";
  return h(
    "span.clamped",
    field === "time" ? formatDate(value).replaceAll(" ", "\u00a0") : [value].flat().join(", "),
  );
}

export function renderRows({ fields, events, accepted_count: acceptedCount }) {
  const names = fields.filter(({ source }) => source).map(({ name }) => name);
  const rows = events.map((event) => names.map((name) => formatCell(name, event[name])));
  return renderCard(
    {
      title: "First rows",
      subtitle: `${formatCount(acceptedCount, "row")} can be imported`,
      className: "rows",
    },
    rows.length > 0 && renderTable(names, rows),
  );
}

export const renderRejections = ({ rejections, rejected_count: rejectedCount }) =>
  rejectedCount > 0 &&
  renderCard(
    { title: `${formatCount(rejectedCount, "row")} cannot be imported` },
    h(
      "ul",
      rejections.map(({ location, reason }) => h("li", `${capitalize(location)}: ${reason}`)),
    ),
    rejectedCount > rejections.length && renderNote(`These are the first ${rejections.length}.`),
  );

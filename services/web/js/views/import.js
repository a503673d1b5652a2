/** Imports a file: preview, column mapping and progress. */

import { buildQuery, sendBody } from "../api.js";
import { createErrorLine, createHandler } from "../components/actions.js";
import { bindControl, getOption, renderSegments, renderSelect } from "../components/filters.js";
import {
  buildMappingQuery,
  renderMapping,
  renderRejections,
  renderRows,
} from "../components/import-preview.js";
import { createImportProgress } from "../components/import-progress.js";
import { renderButton, renderField, renderHeading, renderNote } from "../components/layout.js";
import { findByKey, h, setChildren } from "../dom.js";
import { formatCount } from "../format.js";
import { getParameter, watchParameters } from "../route.js";

/** The service's limit on a request body. */
const MAX_FILE_MIB = 16;
const TYPE_LABELS = { tips: "Tips or reviews", tweets: "Tweets", venues: "Venues" };
const DATE_ORDER_LABELS = {
  "": "Automatic",
  "day-first": "Day first (31/12)",
  "month-first": "Month first (12/31)",
};
const ENCODING_LABELS = {
  "": "UTF-8",
  cp1252: "Windows (cp1252)",
  "latin-1": "Latin-1",
  "utf-16": "UTF-16",
};
const READ_OPTIONS = ["dates", "encoding", "timezone", "records"];

/** The reader's advice names command-line options. Here they are controls. */
const describeError = (message) =>
  message
    .replace(/Add --dates .*/, "Choose the order under Dates.")
    .replace(/Name the file's encoding.*/, "Choose the file's Encoding.");

function renderDropZone(onFile) {
  const fileName = h("b", "Drop a file here, or choose one");
  function selectFile(file) {
    if (!file) return;
    fileName.textContent = file.name;
    onFile(file);
  }
  const input = h("input", {
    type: "file",
    "aria-label": "File",
    onclick: () => (input.value = ""),
    onchange: () => selectFile(input.files[0]),
  });
  const ondrop = (event) => {
    event.preventDefault();
    selectFile(event.dataTransfer.files[0]);
  };
  return h(
    "label.notice.drop-zone",
    { ondragover: (event) => event.preventDefault(), ondrop },
    fileName,
    h(
      "span.muted.small",
      `CSV, TSV, Excel, JSON or Parquet, up to ${MAX_FILE_MIB} MiB. Nothing is stored until you press Import.`,
    ),
    input,
  );
}

const renderReadOptions = (signal) =>
  h(
    "div.toolbar",
    renderField("Dates", bindControl(signal, "dates", renderSelect(DATE_ORDER_LABELS))),
    renderField("Encoding", bindControl(signal, "encoding", renderSelect(ENCODING_LABELS))),
    renderField(
      "Time zone",
      bindControl(signal, "timezone", h("input", { placeholder: "UTC", maxlength: 64 })),
    ),
    renderField(
      "Records (a sheet or a JSON list)",
      bindControl(signal, "records", h("input", { placeholder: "Automatic", maxlength: 200 })),
    ),
  );

export function renderImport(signal) {
  const progress = createImportProgress(signal);
  const result = h("div.stack");
  const errorLine = createErrorLine();
  let upload = null;
  let previewCount = 0;

  function postFile(suffix) {
    const { file, choices, columns } = upload;
    const options = Object.fromEntries(READ_OPTIONS.map((name) => [name, getParameter(name)]));
    const query = buildQuery({
      name: file.name,
      ...options,
      ...buildMappingQuery(choices, columns),
    });
    return sendBody("POST", `imports/${getOption("type", TYPE_LABELS)}${suffix}${query}`, file);
  }

  async function importFile() {
    const { accepted_count: acceptedCount, rejected_count: rejectedCount } = await postFile("");
    const summary = `${formatCount(acceptedCount, "row")} sent, ${rejectedCount} rejected. Rows that were imported before count once.`;
    upload = null;
    setChildren(result, h("p", { role: "status" }, summary));
    progress.start(acceptedCount);
  }

  function changeMapping(field, choice) {
    // Columns without a header are not inferred once any is chosen, so the inferred ones are kept.
    for (const { name, source } of upload.fields) {
      if (/^column \d+$/.test(source)) upload.choices[name] ??= { column: source };
    }
    upload.choices[field] = choice;
    showPreview();
  }

  function renderPreview(preview) {
    const { error, notices, columns, accepted_count: acceptedCount } = preview;
    const importButton = renderButton(
      `Import ${formatCount(acceptedCount, "row")}`,
      createHandler(importFile, errorLine),
      { class: "primary" },
    );
    return [
      error
        ? h("p.warning-note", { role: "alert" }, describeError(error))
        : h("div.actions", acceptedCount > 0 && importButton),
      notices.map((notice) => renderNote(notice)),
      columns.length > 0 && renderMapping(preview, upload.choices, changeMapping),
      !error && [renderRejections(preview), renderRows(preview)],
    ];
  }

  async function showPreview() {
    if (!upload) return;
    const previewIndex = ++previewCount;
    result.ariaBusy = "true";
    // The button belongs to the previous options.
    result.querySelector("button.primary")?.remove();
    const isTooLarge = upload.file.size > MAX_FILE_MIB * 2 ** 20;
    const sizeError = `This file is larger than ${MAX_FILE_MIB} MiB. Split it, or use \`tipcast send\`, which has no limit.`;
    const preview = isTooLarge
      ? new Error(sizeError)
      : await postFile("/preview").catch((error) => error);
    if (previewIndex !== previewCount) return;
    const hasFailed = preview instanceof Error;
    const focusKey = document.activeElement?.dataset.key;
    if (!hasFailed && preview.columns.length)
      Object.assign(upload, { columns: preview.columns, fields: preview.fields });
    errorLine.textContent = hasFailed ? preview.message : "";
    const retryButton = !isTooLarge && h("div", renderButton("Try again", showPreview));
    setChildren(
      result,
      hasFailed ? retryButton : renderPreview({ ...preview, columns: upload.columns }),
    );
    result.ariaBusy = "false";
    if (focusKey) findByKey(result, focusKey)?.focus();
  }

  function selectFile(file) {
    upload = { file, choices: {}, columns: [], fields: [] };
    setChildren(result, renderNote("Reading the file…"));
    showPreview();
  }

  watchParameters(signal, ["type"], () => upload && selectFile(upload.file));
  watchParameters(signal, READ_OPTIONS, showPreview);
  return [
    renderHeading("Import", "Load a file of tips, tweets or venues."),
    renderSegments(signal, "type", "What the file holds", TYPE_LABELS),
    renderDropZone(selectFile),
    renderReadOptions(signal),
    errorLine,
    result,
    progress.element,
  ];
}

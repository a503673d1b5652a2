/** Formatting of numbers, times and names. Dates are in UTC. */

export const DAY_MS = 86_400_000;

const dateFormat = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeZone: "UTC" });
const dateTimeFormat = new Intl.DateTimeFormat("en", {
  dateStyle: "medium",
  timeStyle: "medium",
  timeZone: "UTC",
});

export const formatNumber = (number) => number.toLocaleString("en");

export const formatCount = (count, singular, plural = `${singular}s`) =>
  `${formatNumber(count)} ${count === 1 ? singular : plural}`;

export const formatAuthors = (count) => formatCount(count, "person", "people");

export const formatPercent = (proportion) =>
  `${(100 * proportion).toFixed(proportion > 0 && proportion < 0.0995 ? 1 : 0)}%`;

/** Each time is an ISO 8601 string or epoch milliseconds. */
export const formatDate = (time) => dateFormat.format(new Date(time));

export const formatDateRange = (first, last) =>
  dateFormat.formatRange(new Date(first), new Date(last));

/** `end` is exclusive. An interval shorter than a day is shown with the time of day. */
export function formatInterval(start, end) {
  const [first, last] = [new Date(start), new Date(end)];
  if (last - first >= DAY_MS) return formatDateRange(first, last - 1);
  return `${dateTimeFormat.formatRange(first, last)} UTC`;
}

export function formatDuration(seconds) {
  if (seconds < 90) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86_400)} days`;
}

export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const formatCategory = (category) => capitalize(category.replaceAll("_", " "));

/** Joins the parts that are not empty. */
export const joinDetails = (...parts) => parts.filter(Boolean).join(" · ");

/** Removes case, accents, punctuation and spaces, for comparing names. */
export const normalizeName = (name) =>
  name
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, "");

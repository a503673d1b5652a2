/** Pickers of a venue and of a user, bound to the URL's `venue` and `user`. */

import { getJson, getOptionalJson } from "../api.js";
import { describeVenue, fetchVenues, getVenueName, getVenuePath } from "../catalog.js";
import { formatCount } from "../format.js";
import { getParameter, updateParameters, watchParameters } from "../route.js";
import { createPicker } from "./picker.js";

const MAX_OPTIONS = 50;

const toOption = (entry) => ({
  id: entry.venue,
  name: getVenueName(entry),
  detail: describeVenue(entry),
});

export const getPair = () => ({ venue: getParameter("venue"), user: getParameter("user") });

export const searchVenues = async (q) =>
  (await getJson("venues", { q, limit: MAX_OPTIONS })).venues.map(toOption);

async function searchAuthors(q) {
  const venue = getParameter("venue");
  const page =
    venue && (await getOptionalJson(`${getVenuePath(venue)}/authors`, { q, limit: MAX_OPTIONS }));
  return (page?.authors ?? []).map(({ user, tip_count }) => ({
    id: user,
    detail: `${formatCount(tip_count, "tip")} at this venue`,
  }));
}

/** `fetchOption(id)` resolves to the name and detail of an id that came from the URL. */
function createBoundPicker(signal, name, settings, fetchOption) {
  const onSelect = ({ id }) => signal.aborted || updateParameters({ [name]: id });
  const picker = createPicker({ ...settings, onSelect });
  watchParameters(signal, [name], async () => {
    const id = getParameter(name);
    if (id === picker.getId()) return;
    picker.setOption({ id });
    const option = await fetchOption?.(id).catch(() => null);
    if (option && id === picker.getId() && !picker.isEdited()) picker.setOption(option);
  });
  return picker;
}

async function fetchVenueOption(id) {
  const entry = (await fetchVenues([id])).get(id);
  return entry && toOption(entry);
}

export function createVenuePicker(signal) {
  const settings = {
    label: "Venue",
    placeholder: "A name, an address or an id",
    search: searchVenues,
    newIds: "confirmed",
  };
  return createBoundPicker(signal, "venue", settings, fetchVenueOption);
}

export const createUserPicker = (signal) =>
  createBoundPicker(signal, "user", {
    label: "User",
    placeholder: "Choose an author, or type any id",
    search: searchAuthors,
    newIds: "always",
  });

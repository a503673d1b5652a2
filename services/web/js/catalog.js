/** Venues' names and details, for responses that carry only their ids. */

import { getJson } from "./api.js";
import { formatCount, joinDetails } from "./format.js";

/** This many ids of the maximum length still fit in a request line. */
const IDS_PER_REQUEST = 20;

export const getVenuePath = (venue) => `venues/${encodeURIComponent(venue)}`;

export const getVenueName = ({ venue, name }) => name || venue;

/** What distinguishes a venue from others of its name: the address, or else the id. */
export const getVenueLocation = ({ venue, name, address }) =>
  address || (name ? `id ${venue}` : "");

export const describeVenue = (entry) =>
  joinDetails(getVenueLocation(entry), formatCount(entry.tip_count, "tip"));

/** Resolves to the catalog entry of each known id. */
export async function fetchVenues(venueIds) {
  const ids = [...new Set(venueIds)].filter(Boolean);
  const requests = [];
  while (ids.length) requests.push(getJson("venues", { id: ids.splice(0, IDS_PER_REQUEST) }));
  const entries = (await Promise.all(requests)).flatMap((page) => page.venues);
  return new Map(entries.map((entry) => [entry.venue, entry]));
}

/** Adds `scope` to each item: its target, or its venue's name and address. */
export async function addScopeNames(items) {
  const entries = await fetchVenues(items.map(({ target, venue }) => !target && venue));
  return items.map((item) => {
    const entry = entries.get(item.venue) ?? item;
    const venueName = item.venue && [getVenueName(entry), entry.address].filter(Boolean).join(", ");
    return { ...item, scope: item.target || venueName || "" };
  });
}

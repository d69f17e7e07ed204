// Ordinary calls, which must compile with no cast and then work. The mistakes at the end must not compile.
import assert from "node:assert/strict";
import createClient from "openapi-fetch";
import type { components, paths } from "./rankwise.js";

const api = createClient<paths>({
  baseUrl: process.env.RANKWISE_URL,
  headers: { Authorization: `Bearer ${process.env.RANKWISE_API_KEY}` },
});
const D = "/v1/datasets/{dataset}";
const path = { dataset: "typed" };
const params = { path };

async function ok<T>(call: Promise<{ data?: T; error?: components["schemas"]["Problem"] }>): Promise<T> {
  const { data, error } = await call;
  assert.equal(error, undefined);
  return data!;
}

// Fields with defaults may be left out, and are always there in an answer.
const scale = [1, 5];
const settings = await ok(api.PUT(D, { params, body: { scale } }));
assert.equal(settings.target_precision.toFixed(1), "0.9");
assert.equal(settings.rank satisfies number | null, null);
await ok(api.POST(`${D}/tokens`, { params }));

// Ids may be numbers, in a body, a path or a query, and come back as text.
await ok(api.POST(`${D}/ratings`, { params, body: { user: 7, item: 1, rating: 4, timestamp: 1_700_000_000 } }));
await ok(api.POST(`${D}/events`, { params, body: [{ user: 7, item: 2, timestamp: new Date().toISOString() }] }));
await ok(api.PUT(`${D}/items/{item}`, { params: { path: { ...path, item: 1 } }, body: { title: "One" } }));
const rated = await ok(api.GET(`${D}/users/{user}/ratings`, { params: { path: { ...path, user: 7 } } }));
assert.equal(rated.ratings[0].item satisfies string, "1");
await ok(api.DELETE(`${D}/ratings`, { params: { path, query: { user: 7, item: 1 } } }));

// A file goes up as text or as a Blob, and comes down as either.
const bodySerializer = (file: unknown) => file;
const csv = "user,item,rating\na,1,5\na,2,3\nb,1,4\nb,3,2\nc,2,1\n";
const columns = { user_column: "user", item_column: 2 };
const imported = await ok(api.POST(`${D}/import`, { params: { path, query: columns }, body: csv, bodySerializer }));
assert.deepEqual([imported.accepted, imported.errors.length], [5, 0]);
const catalogue = new Blob(["item,tags,brand\n1,red|sale,x\n2,red,x\n3,red|sale,y\n"]);
await ok(api.POST(`${D}/import/items`, { params, body: catalogue, bodySerializer }));
assert.match(await ok(api.GET(`${D}/export`, { params, parseAs: "text" })), /^user,item,rating/);
await ok(api.POST(`${D}/fits`, { params: { path, query: { wait: true } } }));

// A list in a query is repeated, and an object is JSON text.
const names = (list: components["schemas"]["RankedList"]) => list.items.map(({ item }) => item);
const query = { tag: ["red", "sale"], exclude: [3], fields: ["brand"] };
assert.deepEqual(names(await ok(api.GET(`${D}/popular`, { params: { path, query } }))), ["1"]);
const rules = { boost: JSON.stringify([{ when: "brand = 'y'", by: 100 }]), max_per: JSON.stringify({ brand: 1 }) };
const ruled = names(await ok(api.GET(`${D}/popular`, { params: { path, query: rules } })));
assert.deepEqual([ruled[0], ruled.length], ["3", 2]);

// A cursor goes back as it came.
const first = await ok(api.GET(`${D}/items`, { params: { path, query: { limit: 2 } } }));
const rest = await ok(api.GET(`${D}/items`, { params: { path, query: { cursor: first.next_cursor } } }));
assert.equal(rest.items.length, 1);

// What is read can be saved again.
const scenario = { path: { ...path, name: "cart" } };
const variants = { a: { share: 0.5 }, b: { share: 0.5, diversity: 0.3 } };
const { name, ...saved } = await ok(api.PUT(`${D}/scenarios/{name}`, { params: scenario, body: { variants } }));
await ok(api.PUT(`${D}/scenarios/{name}`, { params: scenario, body: { ...saved, limit: 1 } }));
const cart = await ok(api.POST(`${D}/recommendations`, { params, body: { ratings: [{ item: 1 }], scenario: name } }));
assert.ok(cart.recommendation_id && cart.variant && cart.variant in variants);

// Each row of a page has the options of its own list.
const page = await ok(
  api.POST(`${D}/page`, {
    params,
    body: { user: "a", rows: [{ list: "because", kind: "next" }, { list: "related", item: 1, scenario: name }] },
  }),
);
assert.deepEqual([page.rows[0].source, page.rows[0].items[0].item, page.rows[1].items.length], ["1", "3", 0]);
const likely = await ok(api.GET(`${D}/items/{item}/users`, { params: { path: { ...path, item: 1 } } }));
assert.ok(likely.users.some(({ user }) => user === "c"));

// An error is a problem document.
const { error } = await api.GET(D, { params: { path: { dataset: "absent" } } });
assert.equal(error?.code, "dataset_not_found");
const tooLong = await api.GET(`${D}/popular`, { params: { path, query: { filter: "x".repeat(70_000) } } });
assert.equal(tooLong.error?.code, "invalid_http");

export function mistakes() {
  // @ts-expect-error: an event needs an item
  api.POST(`${D}/events`, { params, body: { user: "a" } });
  // @ts-expect-error: there is no such ranking
  api.POST(`${D}/recommendations`, { params, body: { rank_by: "luck" } });
  // @ts-expect-error: a related row needs an item
  api.POST(`${D}/page`, { params, body: { rows: [{ list: "related" }] } });
  // @ts-expect-error: a limit is a number
  api.GET(`${D}/popular`, { params: { path, query: { limit: "5" } } });
  // @ts-expect-error: a problem has no such field
  error?.message;
}

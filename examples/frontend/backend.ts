// Your site's backend. It keeps the API key to itself, and gives each visitor a token.
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import createClient from "openapi-fetch";
import type { paths } from "./rankwise.js";

const { RANKWISE_URL = "http://127.0.0.1:8000", RANKWISE_API_KEY, PORT = "9000" } = process.env;
const dataset = "generated-shop";
const rankwise = createClient<paths>({
  baseUrl: RANKWISE_URL,
  headers: RANKWISE_API_KEY ? { Authorization: `Bearer ${RANKWISE_API_KEY}` } : {},
});

async function startVisit() {
  const user = "customer-1"; // On your site, whoever is signed in.
  const { data, error } = await rankwise.POST("/v1/datasets/{dataset}/tokens", {
    params: { path: { dataset } },
    body: { user },
  });
  if (error) throw new Error(error.detail);
  return { baseUrl: RANKWISE_URL, dataset, user, token: data.token };
}

export type Visit = Awaited<ReturnType<typeof startVisit>>;

const routes: Record<string, [type: string, content: () => Promise<string | Buffer>]> = {
  "/": ["text/html", () => readFile("index.html")],
  "/page.js": ["text/javascript", () => readFile("dist/page.js")],
  "/openapi-fetch.js": ["text/javascript", () => readFile("node_modules/openapi-fetch/dist/index.mjs")],
  "/visit": ["application/json", async () => JSON.stringify(await startVisit())],
};

createServer(async (request, response) => {
  const route = routes[request.url ?? ""];
  if (!route) return response.writeHead(404).end();
  const [type, content] = route;
  try {
    const body = await content();
    response.writeHead(200, { "Content-Type": type, "Cache-Control": "no-store" }).end(body);
  } catch (error) {
    response.writeHead(502).end(String(error));
  }
}).listen(Number(PORT), "127.0.0.1", () => console.log(`Open http://127.0.0.1:${PORT}`));

// A terminal in a browser tab: `node web-terminal.ts [PROGRAM ARGS…]`. The job outlives the tab.
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { createServer, type IncomingMessage, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { buffer } from "node:stream/consumers"
import { Effect, Stream } from "effect"
import { layer, TerminalManager } from "effect-custody"

const size = { cols: 100, rows: 30 }
const xterm = "https://cdn.jsdelivr.net/npm/@xterm/xterm@6.0.0"

const page = `<!doctype html>
<link rel="stylesheet" href="${xterm}/css/xterm.css" crossorigin integrity="sha256-hUp8D7cOixoIPBZ5ergnKZ+xh0T1rTTyJ7SDN+Myk8Y=">
<script src="${xterm}/lib/xterm.js" crossorigin integrity="sha256-FJA1ef9UZkzXL46GmeaWGmJywhhj7Bw7EYzcivXUqXI="></script>
<body><script type="module">
  const terminal = new Terminal(${JSON.stringify(size)})
  terminal.open(document.body)
  let sent = Promise.resolve()
  terminal.onData((body) => (sent = sent.then(() => fetch("input", { method: "POST", body }))))
  const reader = (await fetch("output")).body.getReader()
  for (let read; !(read = await reader.read()).done; ) await new Promise((done) => terminal.write(read.value, done))
</script>`

await Effect.gen(function* () {
  const terminals = yield* TerminalManager
  const job = yield* terminals.start(process.argv.length > 2 ? process.argv.slice(2) : ["bash"], { pty: size })

  // Any web page can send requests to loopback, so every path begins with a secret that only the user is told.
  const base = `/${randomUUID()}/`
  let viewer: ServerResponse | undefined

  const respond = async (request: IncomingMessage, response: ServerResponse): Promise<unknown> => {
    switch (`${request.method} ${request.url}`) {
      case `GET ${base}`:
        return response.writeHead(200, { "content-type": "text/html", "referrer-policy": "no-referrer" }).end(page)
      case `GET ${base}output`:
        // Two tabs would both answer the program's queries, so the newer one takes over.
        viewer?.destroy()
        viewer = response.writeHead(200, { "content-type": "application/octet-stream", "cache-control": "no-store" })
        return Effect.runPromise(show(response))
      case `POST ${base}input`:
        await Effect.runPromise(job.write(await buffer(request)))
        return response.end()
      default:
        return response.writeHead(404).end()
    }
  }

  /** Stays attached until the tab has gone or the job has ended. */
  const show = (response: ServerResponse) =>
    Effect.raceFirst(
      Stream.runForEach(job.attach, (bytes) =>
        Effect.callback<void>((resume) => void response.write(bytes, () => resume(Effect.void))),
      ).pipe(Effect.map(() => response.end())),
      Effect.promise(() => once(response, "close")),
    )

  const server = yield* Effect.acquireRelease(
    Effect.sync(() =>
      createServer((request, response) => void respond(request, response).catch(() => response.destroy())),
    ),
    (server) => Effect.sync(() => server.close().closeAllConnections()),
  )
  yield* Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening"))
  console.log(`Open http://127.0.0.1:${(server.address() as AddressInfo).port}${base}`)
  yield* job.wait
}).pipe(Effect.scoped, Effect.provide(layer()), Effect.runPromise)

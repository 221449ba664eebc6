import { createServer as createHttpServer } from "node:http"
import { expect, it } from "@effect/vitest"
import { root, tool } from "../support/machine.ts"
import { servicesOn, withServices } from "../support/services.ts"
import { serving } from "../support/serving.ts"

it.live.each([process.execPath, tool("bun")])("a url is asked directly, whatever proxy the host has (%#)", (runtime) =>
  withServices(servicesOn(), function* ({ shell, folder }) {
    const proxy = yield* serving(createHttpServer((_, response) => response.writeHead(502).end()))
    const { port } = yield* serving(createHttpServer((_, response) => response.end()))
    const host = `
      import { Effect } from "effect"
      import { layer, Shell } from "effect-custody"
      const waited = await Shell.use((shell) => shell.start(["sleep", "60"])).pipe(
        Effect.flatMap((job) => job.waitFor({ url: "http://127.0.0.1:${port}", timeout: "10 seconds" })),
        Effect.scoped, Effect.provide(layer({ logDir: ${JSON.stringify(folder)} })), Effect.runPromise)
      console.log(waited.reason)`
    const address = `http://127.0.0.1:${proxy.port}`
    const env = { HTTP_PROXY: address, http_proxy: address, NO_PROXY: "", no_proxy: "", NODE_USE_ENV_PROXY: "1" }
    expect((yield* shell.run([runtime, "-e", host], { cwd: root, env })).stdout).toBe("url\n")
  }),
)

// The two ways to run jobs in another process, for tests. Neither touches the user's own daemon or sockets.
import { mkdtempSync, rmSync } from "node:fs"
import { join } from "node:path"
import { Effect, Layer } from "effect"
import { afterAll, beforeAll } from "vitest"
import { root } from "./machine.ts"

/** Set by the projects that run the conformance suite through one: "stdio" or "daemon". */
export const transport = process.env.CUSTODY_TEST_TRANSPORT

export const cli = join(root, "dist/cli/custody.js")

/** What a command's far end allows beside a layer's own list, so that a test can approve it for one call. */
export const capturable = new Set(["/usr/bin/env"])

export const serveCommand = (approved: ReadonlyArray<string> = []) => [
  process.execPath,
  cli,
  "serve",
  "--stdio",
  ...approved.flatMap((path) => ["--approve", path]),
]

/** Skips a test that does not apply to a command's far end, which has its own environment and approves for itself. */
export const needsNearHost = (context) => context.skip(transport === "stdio", "the far end is not this process")

/** Makes a layer as `layer` does. */
export const through =
  (name: string) =>
  (options = {}) =>
    Layer.unwrap(
      Effect.map(
        Effect.promise(() => import("effect-custody/remote")),
        (Remote) =>
          Remote.layer({
            ...(name === "daemon"
              ? { daemon: true }
              : { command: serveCommand([...(options.approved ?? []), ...capturable]) }),
            ...options,
          }),
      ),
    )

/** Gives this file's tests a runtime folder, and so a daemon, of their own. It is in /tmp, to be short enough. */
export const ownRuntimeFolder = () => {
  const before = process.env.XDG_RUNTIME_DIR
  const folder = { path: "", sockets: "" }
  beforeAll(() => {
    folder.path = process.env.XDG_RUNTIME_DIR = mkdtempSync("/tmp/custody-run-")
    folder.sockets = join(folder.path, "effect-custody")
  })
  afterAll(() => {
    if (before === undefined) delete process.env.XDG_RUNTIME_DIR
    else process.env.XDG_RUNTIME_DIR = before
    rmSync(folder.path, { recursive: true, force: true })
  })
  return folder
}

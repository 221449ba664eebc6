// What the tests of `ps`, `logs`, `attach` and `stop` share. The test's own process is the host whose jobs they see.
import { join } from "node:path"
import { it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import * as Remote from "effect-custody/remote"
import { root, until } from "../../support/machine.ts"
import { servicesOn, withServices } from "../../support/services.ts"

export const custody = (...args) => [process.execPath, join(root, "dist/cli/custody.js"), ...args]

export const test = (name, body, options = {}) =>
  it.live(name, (context) => withServices(Layer.provideMerge(Remote.serve, servicesOn(options)), body, { context }))

export const sees = (job, screen) => job.expect({ screen, timeout: "30 seconds" })
export const prints = (job, text) => job.expect({ text, cursor: 0, timeout: "30 seconds" })

/** Starts another host, with one job on a terminal that runs `script`. It exits as soon as that ends, or after a minute. */
export const otherHost = Effect.fnUntraced(function* ({ terminals, folder }, name, script) {
  const program = `
    import { Effect, Layer } from "effect"
    import { layer, TerminalManager } from "effect-custody"
    import * as Remote from "effect-custody/remote"
    const [logDir, name, script] = process.argv.slice(1)
    await Effect.gen(function* () {
      const job = yield* (yield* TerminalManager).start(["sh", "-c", script], { name, pty: true })
      console.log(job.id + ".")
      yield* Effect.timeoutOption(job.wait, "1 minute")
    }).pipe(Effect.scoped, Effect.provide(Layer.provideMerge(Remote.serve, layer({ logDir }))), Effect.runPromise)`
  const argv = [process.execPath, "--input-type=module", "-e", program, folder, name, script]
  const host = yield* terminals.start(argv, { cwd: root, pty: false })
  yield* prints(host, /job-\w+-\d+\./)
  return { host, id: /job-\w+-\d+/.exec((yield* host.read()).text)[0] }
})

/**
 * Runs `custody attach` on a terminal of ours, in a shell that afterwards prints its status and whether the terminal has
 * its modes back. `pid` gives that of `custody`.
 */
export const attach = Effect.fnUntraced(function* (terminals, args, size = { cols: 80, rows: 24 }) {
  const script = `before=$(stty -g); echo earlier; sh -c 'echo "pid $$."; exec "$@"' sh "$@"; status=$?
    [ "$before" = "$(stty -g)" ] && echo "status $status, modes restored" || echo "status $status, modes changed"
    sleep 60`
  const viewer = yield* terminals.start(["sh", "-c", script, "sh", ...custody("attach", ...args)], { pty: size })
  const pid = Effect.map(viewer.read(), ({ data }) => Number(/pid (\d+)\./.exec(Buffer.from(data).toString())[1]))
  return { viewer, pid }
})

export const hasSize = (job, cols, rows) =>
  until(
    Effect.map(job.screen, (screen) => screen.cols === cols && screen.rows === rows),
    `a size of ${cols}x${rows}`,
  )

// The host's real TUI, on a terminal of our own, as a client of a test host.
import { readFileSync } from "node:fs"
import { Effect, ManagedRuntime } from "effect"
import { layer, TerminalManager } from "effect-custody"
import { onTestFinished } from "vitest"
import { eventually } from "./waiting.ts"

/** How to start a TUI. It has the test host's own environment, and so its home, its config and all that keeps it offline. */
export const commandFor = (host, session) => {
  const variables = readFileSync(`/proc/${host.child.pid}/environ`, "utf8").split("\0").filter(Boolean)
  const env = Object.fromEntries(variables.map((variable) => /^([^=]*)=([^]*)/.exec(variable).slice(1)))
  return {
    executable: host.child.spawnfile,
    args: ["--server", host.url, "-s", session.id],
    cwd: session.directory,
    env: { ...env, TERM: "xterm-256color", COLORTERM: "truecolor", LANG: "C.UTF-8" },
  }
}

const holds = (screen, pattern) => (typeof pattern === "string" ? screen.includes(pattern) : pattern.test(screen))

const placeOf = (text, screen) => {
  const lines = screen.split("\n")
  const row = lines.findLastIndex((line) => line.includes(text))
  return { row, col: lines[row].indexOf(text) }
}

class Tui {
  job

  constructor(job) {
    this.job = job
  }

  async screen() {
    return (await Effect.runPromise(this.job.screen)).text
  }

  /** All that the TUI has ever written to its terminal. */
  async written() {
    return Buffer.from((await Effect.runPromise(this.job.read({ maxBytes: 2 ** 28 }))).data).toString()
  }

  async until(check, what) {
    let screen
    await eventually(async () => check((screen = await this.screen())), what).catch((error) => {
      throw new Error(`${error.message}, on this screen:\n${screen}`)
    })
    // With SHOW_SCREENS=1, a run prints each screen that it waited for.
    if (process.env.SHOW_SCREENS) console.log(`${what}\n${screen}`)
    return screen
  }

  /** Waits for a screen that has all of these texts or patterns, and gives it. */
  shows(...patterns) {
    return this.until((screen) => patterns.every((pattern) => holds(screen, pattern)), patterns.join(" and "))
  }

  lacks(pattern) {
    return this.until((screen) => !holds(screen, pattern), `the end of ${pattern}`)
  }

  press(...keys) {
    return Effect.runPromise(this.job.press(...keys))
  }

  type(text) {
    return Effect.runPromise(this.job.write(text))
  }

  paste(text) {
    return Effect.runPromise(this.job.paste(text))
  }

  resize(size) {
    return Effect.runPromise(this.job.resize(size))
  }

  /** Clicks on the last place that shows a text. */
  async click(text) {
    await Effect.runPromise(this.job.click(placeOf(text, await this.shows(text))))
  }

  /** Clicks on a button until a text has gone. A TUI that is still starting can miss a click. */
  async dismiss(text, button) {
    const place = placeOf(button, await this.shows(text, button))
    await this.until(async (screen) => {
      if (screen.includes(text)) await Effect.runPromise(this.job.click(place))
      return !screen.includes(text)
    }, `the end of ${text}`)
  }
}

/** Starts a program on a terminal that lasts until the test ends, and five minutes at most. */
export const startTui = async ({ executable, args, ...options }, size = { cols: 150, rows: 50 }) => {
  const runtime = ManagedRuntime.make(layer())
  onTestFinished(() => runtime.dispose())
  const start = TerminalManager.use((terminals) =>
    terminals.start([executable, ...args], { ...options, inheritEnv: [], pty: size, timeout: "5 minutes" }),
  )
  return new Tui(await runtime.runPromise(Effect.scoped(Effect.tap(start, (job) => job.detach))))
}

/** Opens a session in the host's TUI. */
export const openTui = async (host, session, size?) => {
  const tui = await startTui(commandFor(host, session), size)
  await tui.shows("ctrl+p commands")
  return tui
}

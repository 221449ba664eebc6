// The helper process, from the host's side.
import { type ChildProcess, spawn } from "node:child_process"
import { Predicate } from "effect"
import { errnoOf } from "../../model/errno.ts"
import { needRoomToSpawn } from "../descriptorLimit.ts"
import { inheritedMarker } from "../marker.ts"
import type { Stdio } from "../spawn.ts"
import { withExecutable } from "../binary.ts"
import { version } from "./commands.ts"

/** Where a helper listens, and the token by which its keepers are known. */
export interface Address {
  readonly path: string
  readonly token: string
}

export interface Helper {
  /** Its address, or else an errno name or a sentence on why it does not run. Never rejects. */
  readonly ready: Promise<Address | string>
  /** Whether new jobs may go to it. */
  readonly usable: () => boolean
  /** Tells it to exit after the jobs that it has. */
  readonly dismiss: () => void
  readonly exited: Promise<void>
}

// Node 20 pads a shorter abstract address with NULs, and later versions do not. Bun refuses the full length.
const addressLength = process.versions.bun === undefined ? "107" : "106"

const greeting = /^custody-supervisor (\d+) (\w+) (\w+)\n$/

const addressIn = (line: string): Address | string => {
  const [, spoken, name, token] = greeting.exec(line) ?? []
  if (token === undefined) return `it said ${JSON.stringify(line.slice(0, 200).trim())}`
  return Number(spoken) === version ? { path: `\0${name}`, token } : `it speaks version ${spoken}, not ${version}`
}

const supervise = (child: ChildProcess): Helper => {
  let usable = true
  let listening = false

  const dismiss = (): void => {
    usable = false
    child.stdin?.destroy()
    // Until it listens it has no jobs, and may be some other program altogether.
    if (!listening && child.pid !== undefined) child.kill("SIGKILL")
  }

  const exited = new Promise<void>((resolve) => child.on("exit", () => resolve()).on("error", () => resolve()))

  const ready = new Promise<Address | string>((resolve) => {
    let line = ""
    child.on("error", (error) => resolve(errnoOf(error)))
    child.on("close", (code, signal) => resolve(`it ended at once, with ${signal ?? `code ${code}`}`))
    // The streams are missing if there were no descriptors for them.
    child.stdin?.on("error", dismiss)
    child.stdout?.on("error", dismiss).on("data", (chunk) => {
      line += chunk
      if (line.includes("\n") || line.length > 1024) resolve(addressIn(line))
    })
  }).then((address) => {
    listening = typeof address !== "string"
    if (!listening) dismiss()
    child.stdout?.destroy()
    child.unref()
    if (Predicate.hasProperty(child.stdin, "unref") && Predicate.isFunction(child.stdin.unref)) child.stdin.unref()
    return address
  })

  child.on("exit", dismiss)
  return { ready, usable: () => usable, dismiss, exited }
}

/**
 * With `"lend"` a helper has the host's standard descriptors, for its jobs. With `"join"` it also stays in the host's
 * session, and puts its jobs in the host's process group, so that they have the host's terminal.
 */
export type HelperMode = "plain" | "lend" | "join"

/** Starts a helper. It has its own process group, out of reach of Ctrl-C, and never keeps the host alive. */
export const launchHelper = (binary: string, mode: HelperMode = "plain"): Helper => {
  const stdio: Array<Stdio> = ["pipe", "pipe", "ignore", ...(mode === "plain" ? [] : [0, 1, 2])]
  try {
    needRoomToSpawn(stdio)
    return withExecutable(binary, (file) =>
      supervise(
        spawn(file, mode === "plain" ? [addressLength] : [addressLength, mode], {
          cwd: "/",
          env: inheritedMarker(),
          detached: mode !== "join",
          stdio,
        }),
      ),
    )
  } catch (error) {
    return { ready: Promise.resolve(errnoOf(error)), usable: () => false, dismiss: () => {}, exited: Promise.resolve() }
  }
}

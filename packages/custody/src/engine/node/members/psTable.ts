// The process table of systems without /proc, from snapshots by `ps`. Only what macOS, the BSDs and procps share is used.
// A chain of very short-lived orphans can pass between two snapshots, and arguments are split at spaces.
import { tokensIn } from "../../marker.ts"
import type { Platform } from "../../platform.ts"
import type { ProcessEntry, ProcessTable } from "./ProcessTable.ts"

interface PsRow extends ProcessEntry {
  readonly command: string
}

const columns = (...names: ReadonlyArray<string>): ReadonlyArray<string> => names.flatMap((name) => ["-o", `${name}=`])

const livingRow = /^ *(\d+) +(\d+) +(\d+) +[^Z ]\S* +(\w+ +\w+ +\d+ [\d:]+ \d+) +(.*)$/gm

/** A time as the number YYYYMMDDhhmmss, which the watchdog too can make from what `ps` prints. */
const clockAt = (milliseconds: number): number =>
  Number(new Date(milliseconds).toISOString().slice(0, 19).replace(/\D/g, ""))

const parse = (listing: string): ReadonlyArray<PsRow> =>
  Array.from(listing.matchAll(livingRow), ([, pid, ppid, group, started, command = ""]) => ({
    pid: Number(pid),
    ppid: Number(ppid),
    group: Number(group),
    session: Number(group),
    start: clockAt(Date.parse(`${started} UTC`)),
    command,
  }))

/** Makes a table that runs `ps`. Its clock counts whole seconds. */
export const makePsTable = (run: Platform["run"]): ProcessTable => {
  let rows: ReadonlyMap<number, PsRow> = new Map()
  let reported: ReadonlyMap<number, PsRow> = rows
  return {
    // Start times are rounded down, on some systems twice.
    now: () => clockAt(Date.now() - 2000),
    skipToNow: () => {
      reported = rows
    },
    refresh: async () => {
      const { exitCode, stdout } = await run("ps", [
        "-A",
        "-ww",
        ...columns("pid", "ppid", "pgid", "stat", "lstart", "args"),
      ])
      if (exitCode !== 0) throw new Error(`ps exited with code ${exitCode}`)
      const listed = new Map(parse(stdout).map((row) => [row.pid, row]))
      // A listing without the host is incomplete, and would make every job seem to have ended.
      if (!listed.has(process.pid)) throw new Error("ps does not list this very process")
      rows = listed
    },
    get: (pid) => rows.get(pid),
    newProcesses: (skip) => {
      const fresh = [...rows.values()].filter(({ pid, start }) => reported.get(pid)?.start !== start && !skip(pid))
      reported = rows
      return fresh
    },
    tokens: async (pids) => {
      const tokens = new Map<number, ReadonlyArray<string>>(pids.map((pid) => [pid, []]))
      const { stdout } = await run("ps", ["axeww", ...columns("pid", "args")])
      for (const [, pid, listing = ""] of stdout.matchAll(/^ *(\d+) (.*)$/gm)) {
        if (!tokens.has(Number(pid))) continue
        // Brackets stand for arguments that could not be read, as in the middle of an exec.
        if (/^ *[[(].*[\])]$/.test(listing)) tokens.delete(Number(pid))
        else tokens.set(Number(pid), tokensIn(listing))
      }
      return tokens
    },
    argv: (pid) => rows.get(pid)?.command.split(" ") ?? [],
  }
}

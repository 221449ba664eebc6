// What the members of a tree would do about a signal, as far as Linux's /proc tells.
import { attempt } from "../model/attempt.ts"
import { isOwnProc, linkProc, readProc } from "./procfs.ts"
import { signalNumber } from "../model/signals.ts"
import type { Member, Reaction } from "./Engine.ts"
import { pipeOf } from "./files/holdInputs.ts"

interface Status extends Pick<Reaction, "program" | "switches"> {
  readonly isShell: boolean
  readonly isTimeout: boolean
  readonly catches: (signal: NodeJS.Signals) => boolean
  readonly ignores: (signal: NodeJS.Signals) => boolean
}

const shells = /^(?:a|ba|da|k|mk|z|fi|tc|c)?sh$|^busybox$/

export const statusOf = (pid: number): Status => {
  const text = attempt(() => (isOwnProc() ? readProc(`${pid}/status`) : undefined)) ?? ""
  const has = (field: string): Status["catches"] => {
    const mask = BigInt(`0x${new RegExp(`^${field}:\\s*(\\w+)`, "m").exec(text)?.[1] ?? 0}`)
    return (signal: NodeJS.Signals): boolean => ((mask >> BigInt((signalNumber(signal) ?? 1) - 1)) & 1n) === 1n
  }
  // The name of a process that runs a script is the script's, so a shell is known by its program.
  const program = (text && attempt(() => linkProc(`${pid}/exe`))) || ""
  const name = program.replace(/.*\/| \(deleted\)$/g, "")
  return {
    program,
    switches: /^State:\s*S/m.test(text) ? text.match(/ctxt_switches:.*/g)?.join() : undefined,
    isShell: shells.test(name),
    isTimeout: /^(?:g|gnu)?timeout$/.test(name),
    catches: has("SigCgt"),
    ignores: has("SigIgn"),
  }
}

/** Engines open /dev/null for reading and writing, and shells for reading alone, so the two can be told apart. */
const readsNull = (pid: number): boolean =>
  attempt(
    () => linkProc(`${pid}/fd/0`) === "/dev/null" && /^flags:\s*\d*0$/m.test(readProc(`${pid}/fdinfo/0`) ?? ""),
  ) === true

/**
 * A shell without job control starts a background command with SIGINT and SIGQUIT ignored, and with /dev/null for its
 * input. Either may be missing: Node resets its signals, and a command can redirect its input.
 */
const isBackground = (child: Status, pid: number, parent: Status, ppid: number): boolean =>
  (child.ignores("SIGINT") && child.ignores("SIGQUIT") && !parent.ignores("SIGINT")) ||
  (readsNull(pid) && !readsNull(ppid))

export const reactionsOf = (
  members: ReadonlyArray<Omit<Member, "argv">>,
  signal: NodeJS.Signals,
): ReadonlyArray<Reaction> => {
  const statuses = new Map(members.map(({ pid }) => [pid, statusOf(pid)]))
  return members.map(({ pid, ppid }) => {
    const [own = statusOf(pid), parent] = [statuses.get(pid), statuses.get(ppid)]
    return {
      pid,
      ppid,
      handles: own.catches(signal),
      isForeground: parent?.isShell === true && parent.catches(signal) && !isBackground(own, pid, parent, ppid),
      isInteractiveShell: own.isShell && own.ignores("SIGTSTP") && own.ignores("SIGTTOU"),
      passesItTwice: own.isTimeout && own.catches(signal) && members.some((child) => child.ppid === pid),
      program: own.program,
      switches: own.switches,
      inputPipe: pipeOf(pid, 0),
      outputPipe: pipeOf(pid, 1),
    }
  })
}

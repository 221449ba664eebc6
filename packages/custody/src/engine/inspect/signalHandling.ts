// What the members of a tree would do about a signal, as far as Linux's /proc tells.
import { attempt } from "../../model/attempt.ts"
import { fieldOf, isOwnProc, isWritable, linkProc, pipeOf, readProc } from "../procfs.ts"
import { signalNumber } from "../../model/signals.ts"
import type { Member, SignalHandling } from "../Engine.ts"

interface ProcessStatus extends Pick<SignalHandling, "program" | "contextSwitches"> {
  readonly isShell: boolean
  readonly isTimeout: boolean
  readonly isInit: boolean
  readonly catches: (signal: NodeJS.Signals) => boolean
  readonly ignores: (signal: NodeJS.Signals) => boolean
}

const shells = /^(?:a|ba|da|k|mk|z|fi|tc|c)?sh$|^busybox$/

export const statusOf = (pid: number): ProcessStatus => {
  const text = attempt(() => (isOwnProc() ? readProc(`${pid}/status`) : undefined)) ?? ""
  const has = (field: string): ProcessStatus["catches"] => {
    const mask = BigInt(`0x${fieldOf(text, field) ?? 0}`)
    return (signal: NodeJS.Signals): boolean => ((mask >> BigInt((signalNumber(signal) ?? 1) - 1)) & 1n) === 1n
  }
  // The name of a process that runs a script is the script's, so a shell is known by its program.
  const program = (text && attempt(() => linkProc(`${pid}/exe`))) || ""
  const name = program.replace(/.*\/| \(deleted\)$/g, "")
  return {
    program,
    contextSwitches: /^State:\s*S/m.test(text) ? text.match(/ctxt_switches:.*/g)?.join() : undefined,
    isShell: shells.test(name),
    isTimeout: /^(?:g|gnu)?timeout$/.test(name),
    isInit: /^NSpid:.*\d\s+1$/m.test(text),
    catches: has("SigCgt"),
    ignores: has("SigIgn"),
  }
}

/** Whether a shell has redirected the input to /dev/null. Shells open it read-only, and engines for writing too. */
const readsNull = (pid: number): boolean =>
  attempt(() => linkProc(`${pid}/fd/0`) === "/dev/null" && !isWritable(pid, 0)) === true

/**
 * A shell without job control starts a background command with SIGINT and SIGQUIT ignored, and with /dev/null for its
 * input. Either may be missing: Node resets its signals, and a command can redirect its input.
 */
const isBackground = (child: ProcessStatus, pid: number, parent: ProcessStatus, ppid: number): boolean =>
  (child.ignores("SIGINT") && child.ignores("SIGQUIT") && !parent.ignores("SIGINT")) ||
  (readsNull(pid) && !readsNull(ppid))

/** The answer for a system that does not tell how a process handles signals. */
export const withoutHandlers = (members: ReadonlyArray<Omit<Member, "argv">>): ReadonlyArray<SignalHandling> =>
  members.map(({ pid, ppid }) => ({ pid, ppid, handles: false, isForeground: false, isInteractiveShell: false }))

export const signalHandlingOf = (
  members: ReadonlyArray<Omit<Member, "argv">>,
  signal: NodeJS.Signals,
): ReadonlyArray<SignalHandling> => {
  const statuses = new Map(members.map(({ pid }) => [pid, statusOf(pid)]))
  return members.map(({ pid, ppid }) => {
    const own = statuses.get(pid) ?? statusOf(pid)
    const parent = statuses.get(ppid)
    return {
      pid,
      ppid,
      handles: own.catches(signal),
      isForeground: parent?.isShell === true && parent.catches(signal) && !isBackground(own, pid, parent, ppid),
      isInteractiveShell: own.isShell && own.ignores("SIGTSTP") && own.ignores("SIGTTOU"),
      forwardsSignalTwice: own.isTimeout && own.catches(signal) && members.some((child) => child.ppid === pid),
      program: own.program,
      contextSwitches: own.contextSwitches,
      inputPipe: pipeOf(pid, 0),
      outputPipe: pipeOf(pid, 1),
    }
  })
}

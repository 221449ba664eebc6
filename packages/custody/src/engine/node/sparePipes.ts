// Node gives a child sockets for pipes. Linux cannot open a socket by name, so `echo x >/dev/stderr` fails on one, and
// Node cannot give two descriptors the same one. Node has no pipe(2) either, so the watchdog makes the pipes, and we
// open them through /proc.
import { closeSync, statSync } from "node:fs"
import type { Descriptor } from "../Engine.ts"
import { isOwnProc } from "../procfs.ts"
import { openEnds } from "../files/kernelPipe.ts"
import { attempt } from "../../model/attempt.ts"

interface RealPipe {
  /** The host's end, which is non-blocking. */
  readonly host: number
  readonly child: number
  /** For stdin, this must be called once the host has closed its end. */
  readonly onClosed?: (() => void) | undefined
}

/** Kernel pipes, by the child's descriptor. */
export type RealPipes = ReadonlyMap<number, RealPipe>

/** Opens a real pipe for as many of these descriptors as it can. */
export type OpenPipes = (fds: ReadonlyArray<Descriptor>) => RealPipes

/** The descriptors in which the watchdog holds unused pipes. `sh` cannot name any above 9. */
export const spareDescriptors: ReadonlyArray<number> = [3, 4, 5, 6, 7, 8, 9]

export const firstSpare = 3
export const lastSpare = 9

/** Opens both ends of one of the watchdog's spares, unless its `sh` keeps here-documents in files. */
export const openSpare = (
  watchdogPid: number,
  spare: number,
  nonBlocking?: "read" | "write",
): readonly [number, number] | undefined => {
  const path = `/proc/${watchdogPid}/fd/${spare}`
  return isOwnProc() && statSync(path).isFIFO() ? openEnds(path, nonBlocking) : undefined
}

const wantsPipe = (kind: Descriptor): boolean => kind === "input" || kind === "output"

/** The spares that a child with these descriptors uses up. */
export const sparesFor = (fds: ReadonlyArray<Descriptor>): ReadonlyArray<number> =>
  spareDescriptors.slice(0, fds.filter(wantsPipe).length)

/** Opens both ends of a spare for each input and output, as far as the spares last. If one fails, it opens none. */
export const openPipes = (watchdogPid: number, fds: ReadonlyArray<Descriptor>): RealPipes => {
  // Deno makes no socket from a descriptor that it has opened as a file.
  if (process.versions.deno !== undefined) return new Map()
  const spares = [...spareDescriptors]
  const pipes = new Map<number, RealPipe>()
  for (const [fd, kind] of fds.entries()) {
    const spare = wantsPipe(kind) ? spares.shift() : undefined
    if (spare === undefined) continue
    const ends = attempt(() => openSpare(watchdogPid, spare, kind === "input" ? "write" : "read"))
    if (ends === undefined) {
      // The caller falls back to sockets. If descriptors have run out, the spawn will report that.
      for (const { host, child } of pipes.values()) [host, child].forEach((end) => closeSync(end))
      return new Map()
    }
    const [read, write] = ends
    pipes.set(fd, kind === "input" ? { host: write, child: read } : { host: read, child: write })
  }
  return pipes
}

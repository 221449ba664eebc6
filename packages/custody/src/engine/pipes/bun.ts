// The parts of Bun's own API that the engine uses.
import type { ReadableStream } from "node:stream/web"
import type { TerminalSize } from "../../model/options.ts"

interface BunTerminal {
  readonly closed: boolean
  readonly localFlags: number
  /** Takes all the bytes. If they had to be buffered, `drain` is called once the kernel has them. */
  write(bytes: Uint8Array): number
  resize(cols: number, rows: number): void
  ref(): void
  unref(): void
  close(): void
}

export interface SpawnOptions {
  readonly argv0: string
  readonly cwd: string
  readonly env: Readonly<Record<string, string>>
  readonly terminal: TerminalSize & {
    data(terminal: BunTerminal, bytes: Uint8Array): void
    drain(): void
    exit(): void
  }
  onExit(child: unknown, exitCode: number | null, signal: string | number | null): void
}

export interface Bun {
  readonly Terminal?: unknown
  file(fd: number): { stream(): ReadableStream }
  spawn(
    argv: ReadonlyArray<string>,
    options: SpawnOptions,
  ): { readonly pid: number; readonly terminal: BunTerminal; ref(): void; unref(): void }
}

/** Bun, if we run on it. */
export const bun: Bun | undefined = Reflect.get(globalThis, "Bun")

export type StreamName = "stdout" | "stderr"

/** Redacted output. It never ends in the middle of a valid character. */
export interface OutputChunk {
  readonly stream: StreamName
  readonly data: Uint8Array
}

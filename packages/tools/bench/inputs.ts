// The files that the benchmarks read. Each is made when it is first needed.
import { randomBytes, randomInt } from "node:crypto"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"

export const MiB = 2 ** 20

const scratchRoot = mkdtempSync(join(tmpdir(), "custody-bench-"))
process.on("exit", () => rmSync(scratchRoot, { recursive: true, force: true }))

/** A folder that is removed when this process exits. */
export const scratch = (): string => mkdtempSync(join(scratchRoot, "scratch-"))

export const fileOf = (content: string | Uint8Array): string => {
  const file = join(scratch(), "input")
  writeFileSync(file, content)
  return file
}

/** A file of text, whose last line is `lastLine`. */
export interface Text {
  readonly file: string
  readonly bytes: number
  readonly lines: number
}

export const lastLine = "All done."

const words = "src test build index module compiled resolved passed warning chunk cache node_modules the of in".split(
  " ",
)

const sentence = (): string => Array.from({ length: randomInt(2, 14) }, () => words[randomInt(words.length)]).join(" ")

const textOf = (size: number, line: (index: number) => string): Text => {
  const lines: Array<string> = []
  for (let bytes = 0; bytes < size;) {
    const next = line(lines.length)
    lines.push(next)
    bytes += Buffer.byteLength(next) + 1
  }
  const text = `${lines.join("\n")}\n${lastLine}\n`
  return { file: fileOf(text), bytes: Buffer.byteLength(text), lines: lines.length + 1 }
}

/** Lines of many lengths, as a build prints. */
export const plainText = (size: number): Text => textOf(size, (index) => `${index} ${sentence()}`)

/** Lines as a test runner prints, with colours and a character that is not ASCII. */
export const colouredText = (size: number): Text =>
  textOf(size, () => ` \x1b[32m✓\x1b[39m ${sentence()} \x1b[2m${randomInt(900)} ms\x1b[22m`)

/** The arguments with which `cat` writes this many random bytes. */
export const randomFiles = (size: number): Array<string> => {
  const piece = Math.min(size, 32 * MiB)
  return Array<string>(size / piece).fill(fileOf(randomBytes(piece)))
}

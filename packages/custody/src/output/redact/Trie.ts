// Patterns that share their beginnings, so that the cost of a match does not grow with their number.
import type { FormLayout } from "./secretForms.ts"

interface Node {
  /** The bytes that lead here from its parent, one to a character. */
  edge: string
  children: Map<number, Node> | undefined
  /** Whether a pattern ends here. */
  ends: boolean
  /** Whether a pattern that begins a secret passes through here. */
  begins: boolean
}

/** Long forms are cut into patterns, of which each begins with this many bytes of the one before. */
export const overlap = 32

/** PEM files and `base64` break their lines at 64 and 76 characters. */
const narrowestLine = 64

const [TAB, LF, CR, SPACE] = [0x09, 0x0a, 0x0d, 0x20]

const isBlank = (byte: number | undefined): boolean => byte === SPACE || byte === LF || byte === CR || byte === TAB

/** The most bytes of output that a pattern of this length can match. It bounds what is held back. */
export const widestMatch = (length: number, layout: FormLayout): number =>
  layout === undefined ? length : layout === "words" ? 2 * length + 128 : length + 2 * Math.ceil(length / narrowestLine)

export class Trie {
  private readonly root: Node = { edge: "", children: undefined, ends: false, begins: false }
  private readonly layout: FormLayout

  constructor(layout: FormLayout) {
    this.layout = layout
  }

  /** The pattern has one byte to a character. Says whether it is new. */
  add(pattern: string, begins: boolean): boolean {
    let node = this.root
    for (let at = 0; at < pattern.length;) {
      const children = (node.children ??= new Map<number, Node>())
      const next = children.get(pattern.charCodeAt(at))
      node = next ?? { edge: pattern.slice(at), children: undefined, ends: false, begins }
      children.set(pattern.charCodeAt(at), node)
      const { edge } = node
      if (edge !== pattern.slice(at, at + edge.length)) {
        let shared = 1
        while (edge.charCodeAt(shared) === pattern.charCodeAt(at + shared)) shared++
        node.children = new Map([[edge.charCodeAt(shared), { ...node, edge: edge.slice(shared) }]])
        node.edge = edge.slice(0, shared)
        node.ends = false
      }
      node.begins ||= begins
      at += node.edge.length
    }
    const isNew = !node.ends
    node.ends = true
    return isNew
  }

  /**
   * Where the longest pattern that starts here ends, or else 0. With `orUnfinished` it gives `Infinity` if the bytes end
   * in the middle of a secret.
   */
  match(bytes: Buffer, start: number, orUnfinished: boolean): number {
    const { layout } = this
    let node = this.root.children?.get(bytes[start] ?? 0)
    if (node === undefined) return 0
    let end = 0
    let inEdge = 0
    let matched = 0
    let nextBreak = 0
    for (let at = start; at < bytes.length; at++) {
      let byte = bytes[at] ?? 0
      if (layout === "words" && isBlank(byte)) {
        if (at - start >= widestMatch(matched, layout)) return end
        if (isBlank(bytes[at - 1])) continue
        byte = SPACE
      } else if (typeof layout === "number" && (byte === LF || byte === CR)) {
        if ((layout + matched) % 4 !== 0 || matched < nextBreak) return end
        if (byte === LF) nextBreak = matched + narrowestLine
        else if ((bytes[at + 1] ?? LF) !== LF) return end
        continue
      }
      if (inEdge === node.edge.length) {
        node = node.children?.get(byte)
        if (node === undefined) return end
        inEdge = 0
      } else if (node.edge.charCodeAt(inEdge) !== byte) return end
      if (inEdge === 0 && !orUnfinished && this.cannotEnd(node, bytes, at)) return end
      matched++
      if (++inEdge < node.edge.length) continue
      if (node.ends) end = at + 1
      if (node.children === undefined) return end
    }
    // Until its overlap has passed, a later pattern of a long form is covered by the one before it.
    return orUnfinished && (node.begins || matched >= overlap) ? Infinity : end
  }

  /** Checks the last byte of an edge first. Otherwise a secret that repeats itself would be walked from every byte. */
  private cannotEnd({ edge }: Node, bytes: Buffer, at: number): boolean {
    const last = bytes[at + edge.length - 1]
    return last === undefined || (this.layout === undefined && last !== edge.charCodeAt(edge.length - 1))
  }
}

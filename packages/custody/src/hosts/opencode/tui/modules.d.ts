// The modules that the host supplies to a TUI plugin, as far as this one uses them.

declare module "solid-js" {
  export function createSignal<A>(value: A): [get: () => A, set: (value: A) => void]
  export function createMemo<A>(compute: () => A): () => A
  export function createEffect(run: () => void): void
  export function untrack<A>(read: () => A): A
  export function onCleanup(run: () => void): void
  /** Keeps what `make` gave for each item for as long as the item is in the list. */
  export function mapArray<A, B>(list: () => ReadonlyArray<A>, make: (item: A) => B): () => Array<B>
}

declare module "@opentui/solid" {
  type Element = import("./host.ts").Element
  export function createElement(tag: "scrollbox"): Element & { scrollBy(rows: number): void }
  export function createElement(tag: "box" | "text"): Element
  export function setProp(element: Element, name: string, value: unknown): void
  export function insert(parent: Element, children: unknown): void
  export function useTerminalDimensions(): () => { readonly width: number; readonly height: number }
}

declare module "@opentui/core" {
  export class EmbeddedTerminalRenderable {
    constructor(
      renderer: object,
      options: {
        readonly width: number
        readonly height: number
        readonly flexShrink: number
        /** A `"response"` is the emulator's answer to a query. */
        readonly onData: (data: Uint8Array, source: "input" | "response") => void
      },
    )
    readonly isDestroyed: boolean
    width: number
    height: number
    onTerminalResize: (() => void) | undefined
    write(data: string): void
    focus(): void
    handleKeyPress(key: import("./host.ts").KeyPress): boolean
    handlePaste(paste: import("./host.ts").Paste): void
  }
}

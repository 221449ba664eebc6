// The part of OpenCode's TUI plugin API that this plugin uses, as version 2.2.5 has it.

/** A node of the host's screen. */
export interface Element {
  readonly isDestroyed: boolean
}

/** One of the theme's colours. */
export type Colour = object

export interface KeyPress {
  /** Such as `"return"`, `"escape"` or `"a"`. */
  readonly name: string
  /** The text that the key types, or its escape sequence. */
  readonly sequence: string
  readonly ctrl: boolean
  readonly meta: boolean
}

export interface Paste {
  readonly bytes: Uint8Array
}

export interface InputEvent {
  readonly preventDefault: () => void
  readonly stopPropagation: () => void
}

interface Inputs {
  readonly keypress: KeyPress & InputEvent
  readonly paste: Paste & InputEvent
}

type Listen = <Name extends keyof Inputs>(name: Name, listener: (event: Inputs[Name]) => void) => void

export interface Location {
  readonly directory: string
}

/** A row of the host's table of shell commands. */
export interface HostShell {
  readonly id: string
  readonly status: "running" | "exited" | "timeout" | "killed"
  readonly command: string
  readonly cwd: string
  readonly exit?: number | undefined
  readonly metadata: { readonly sessionID?: string | undefined }
  readonly time: { readonly started: number }
}

interface ShellTarget {
  readonly id: string
  readonly location?: Location | undefined
}

/** The calls with which the host's own views reach that table. */
export interface ShellApi {
  readonly list: (input?: {
    readonly location?: Location
  }) => Promise<{ readonly location: Location; readonly data: ReadonlyArray<HostShell> }>
  readonly get: (input: ShellTarget) => Promise<{ readonly data: HostShell }>
  readonly output: (input: ShellTarget & { readonly cursor?: number; readonly limit?: number }) => Promise<{
    readonly data: { readonly output: string; readonly cursor: number; readonly size: number }
  }>
  readonly remove: (input: ShellTarget) => Promise<unknown>
}

interface TuiCommand {
  readonly id: string
  readonly title: string
  readonly group?: string
  /** The default key. The user's config overrides it. */
  readonly bind?: string
  readonly palette?: true
  readonly slash?: { readonly name: string }
  /** With `false`, the next command for the same key runs too. */
  readonly run: () => void | false
}

interface Slots {
  readonly app: object
  readonly "session.composer.top": { readonly sessionID: string }
  readonly "sidebar.content": { readonly sessionID: string }
}

interface Shade {
  readonly base: Colour
}

export interface Tui {
  readonly renderer: { readonly keyInput: { readonly prependListener: Listen; readonly off: Listen } }
  readonly theme: {
    readonly text: Shade & {
      readonly muted: Colour
      readonly feedback: Readonly<Record<"error" | "warning" | "success", Shade>>
    }
    readonly background: { readonly raised: Shade }
  }
  readonly client: {
    readonly shell: ShellApi
    readonly rpc: {
      readonly call: (request: {
        readonly rpcID: string
        readonly method: string
        readonly input: unknown
        readonly location: Location | undefined
      }) => Promise<{ readonly output: unknown }>
    }
  }
  /** What the TUI knows of the server. Reading it in a computation subscribes to it. */
  readonly data: {
    readonly on: (event: string, listener: () => void) => () => void
    readonly session: {
      readonly get: (id: string) => { readonly parentID?: string; readonly location: Location } | undefined
      /** The session's root, and all that descend from that. */
      readonly family: (id: string) => ReadonlyArray<string>
      readonly message: {
        readonly list: (
          id: string,
        ) => ReadonlyArray<{ readonly type: string; readonly time: { readonly created: number } }>
      }
    }
    readonly shell: {
      readonly get: (id: string) => HostShell | undefined
      readonly invalidate: (location: Location) => void
      readonly sync: (location: Location) => Promise<void>
    }
  }
  readonly attention: {
    readonly notify: (notice: {
      readonly message: string
      readonly sound: { readonly name: "question" }
    }) => Promise<unknown>
  }
  readonly keymap: {
    /** The layer lasts as long as the view that makes it. */
    readonly layer: (
      make: () => {
        readonly mode?: "global"
        readonly priority?: number
        readonly commands: ReadonlyArray<TuiCommand>
      },
    ) => void
    readonly shortcuts: (command: string) => ReadonlyArray<string>
  }
  readonly ui: {
    readonly slot: <Path extends keyof Slots>(claim: {
      readonly append: Path
      readonly render: (input: Slots[Path]) => unknown
    }) => void
    readonly format: { readonly path: (path: string) => string }
    readonly router: { readonly current: () => { readonly type: string; readonly sessionID?: string } }
    readonly toast: {
      readonly show: (toast: {
        readonly message: string
        readonly variant: "info" | "warning" | "error"
        readonly sessionID?: string
      }) => void
    }
    readonly dialog: {
      readonly show: (render: () => Element) => void
      readonly set: (options: { readonly size: "large" | "xlarge"; readonly centered: boolean }) => void
      readonly clear: () => void
      readonly select: <Value>(options: {
        readonly title: string
        readonly options: ReadonlyArray<{ readonly title: string; readonly value: Value; readonly footer: string }>
        readonly actions: ReadonlyArray<{
          readonly bind: string
          readonly title: string
          readonly onTrigger: (value: Value) => void
        }>
      }) => Promise<Value | undefined>
    }
  }
}

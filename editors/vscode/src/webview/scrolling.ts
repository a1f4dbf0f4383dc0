/** Keeps the transcript at its end until the user scrolls up, and tells when they near its top. */

const AT_END_PX = 20;
const NEAR_TOP_PX = 400;
const UPWARD_KEYS = ["ArrowUp", "PageUp", "Home"];

export class Scrolling {
  private follows = true;
  /** Whether the content has changed since the last frame, which may itself move the view up. */
  private isChanging = false;
  private lastTop = 0;

  constructor(
    private readonly log: HTMLElement,
    private readonly onNearTop: () => void,
  ) {
    const stop = () => void (this.follows &&= log.scrollTop === 0);
    log.addEventListener("scroll", () => this.scrolled());
    log.addEventListener("wheel", ({ deltaY }) => deltaY < 0 && stop(), { passive: true });
    log.addEventListener("keydown", ({ key }) => UPWARD_KEYS.includes(key) && stop());
    log.addEventListener("click", ({ target, defaultPrevented }) => {
      // A row that the user unfolds stays where it is, even if that hides the end.
      if (defaultPrevented || !(target as Element).closest("summary")) return;
      this.follows = false;
      requestAnimationFrame(() => (this.follows = this.isAtEnd));
    });
    new MutationObserver(() => this.update()).observe(log, { childList: true, subtree: true });
    new ResizeObserver(() => this.update()).observe(log);
  }

  /** Go to the end, and stay there. */
  follow(): void {
    this.follows = true;
    this.update();
  }

  /** Catch up with a change of the content, in the next frame. */
  update(): void {
    if (this.isChanging) return;
    this.isChanging = true;
    requestAnimationFrame(() => {
      this.isChanging = false;
      if (this.follows) this.scrollTo(this.log.scrollHeight);
      this.checkTop();
    });
  }

  /** Run `work`, which adds content above the view, and keep what is in view where it is. */
  keepingPlace(work: () => void): void {
    const below = this.log.scrollHeight - this.log.scrollTop;
    work();
    this.scrollTo(this.log.scrollHeight - below);
    this.update();
  }

  private get isAtEnd(): boolean {
    return this.log.scrollHeight - this.log.scrollTop - this.log.clientHeight < AT_END_PX;
  }

  private scrollTo(top: number): void {
    this.log.scrollTop = top;
    this.lastTop = this.log.scrollTop;
  }

  private scrolled(): void {
    const moved = this.log.scrollTop - this.lastTop;
    this.lastTop = this.log.scrollTop;
    if (moved > 0 && this.isAtEnd) this.follows = true;
    if (moved < 0 && !this.isAtEnd && !this.isChanging) this.follows = false;
    this.checkTop();
  }

  private checkTop(): void {
    // A hidden view has no height, and would ask for the whole session.
    if (this.log.clientHeight && this.log.scrollTop < NEAR_TOP_PX) this.onNearTop();
  }
}

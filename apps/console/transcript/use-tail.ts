import { useCallback, useEffect, useRef, useState } from 'react';

const NEAR_END_PX = 24;
/** A scroll within this long after a gesture or a resize is attributed to it. */
const SCROLL_CAUSE_MS = 600;
const GESTURES = ['touchmove', 'keydown', 'pointerdown'];

interface Tail {
  isFollowing: boolean;
  follow: () => void;
  /** To be called when the content's height has changed. */
  onResize: () => void;
}

/** Keeps a scroller at its end while content grows, until the reader scrolls up. */
export function useTail(scroller: HTMLElement | undefined, startsAtEnd: boolean): Tail {
  const [isFollowing, setIsFollowing] = useState(startsAtEnd);
  // Scroll and resize events come between renders.
  const following = useRef(startsAtEnd);
  const resizedAt = useRef(0);
  const set = useCallback((value: boolean) => setIsFollowing((following.current = value)), []);
  const keepUp = useCallback(() => {
    if (following.current) scroller?.scrollTo({ top: scroller.scrollHeight });
  }, [scroller]);
  const onResize = useCallback(() => {
    resizedAt.current = performance.now();
    keepUp();
  }, [keepUp]);

  useEffect(() => {
    if (!scroller) return undefined;
    let last = { top: scroller.scrollTop, end: 0 };
    let gesturedAt = -Infinity;
    const onScroll = (): void => {
      const now = { top: scroller.scrollTop, end: scroller.scrollHeight - scroller.clientHeight };
      const isRecent = (at: number): boolean => performance.now() - at < SCROLL_CAUSE_MS;
      // Measuring rows moves the position too. A screen reader or a search moves it with no gesture.
      const isStill = now.end === last.end && !isRecent(resizedAt.current);
      if (now.end - now.top < NEAR_END_PX) set(following.current || now.top > last.top);
      else if (now.top < last.top && (isRecent(gesturedAt) || isStill)) set(false);
      else keepUp();
      last = now;
    };
    const onWheel = ({ deltaY }: WheelEvent): void => {
      if (deltaY < 0 && scroller.scrollTop > 0) set(false);
    };
    const over = new AbortController();
    const options = { signal: over.signal, passive: true };
    scroller.addEventListener('scroll', onScroll, options);
    scroller.addEventListener('wheel', onWheel, options);
    for (const gesture of GESTURES)
      scroller.addEventListener(gesture, () => (gesturedAt = performance.now()), options);
    const resizes = new ResizeObserver(onResize);
    resizes.observe(scroller);
    return () => {
      over.abort();
      resizes.disconnect();
    };
  }, [scroller, set, keepUp, onResize]);

  const follow = useCallback(() => {
    set(true);
    onResize();
  }, [set, onResize]);
  return { isFollowing, follow, onResize };
}

import { Component, type ReactNode } from 'react';

interface FallbackProps {
  instead: ReactNode;
  children: ReactNode;
}

/** Keeps one item that cannot be drawn from taking the transcript with it. */
export class Fallback extends Component<FallbackProps, { hasFailed: boolean }> {
  override state = { hasFailed: false };

  static getDerivedStateFromError(): { hasFailed: boolean } {
    return { hasFailed: true };
  }

  override render(): ReactNode {
    return this.state.hasFailed ? this.props.instead : this.props.children;
  }
}

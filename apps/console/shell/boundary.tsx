import { Component, type ReactNode, Suspense } from 'react';
import { explain } from '#api/error';
import { Button, Loading, Notice, Page } from '#console/ui/index.ts';

interface State {
  failure?: string;
}

/** Keeps a page that fails to load or render from blanking the console. */
export class Boundary extends Component<{ children: ReactNode }, State> {
  override state: State = {};

  static getDerivedStateFromError(error: unknown): State {
    return { failure: explain(error) };
  }

  override render(): ReactNode {
    if (this.state.failure === undefined)
      return <Suspense fallback={<Loading />}>{this.props.children}</Suspense>;
    const reload = <Button onClick={() => location.reload()}>Reload</Button>;
    return (
      <Page title="This page failed">
        <Notice tone="danger" title={this.state.failure} actions={reload}>
          If Drover was upgraded since you opened the console, a reload mends it.
        </Notice>
      </Page>
    );
  }
}

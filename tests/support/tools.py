from beliefscope import sdk as bs


def call(name, result=None, /, writes=None, **arguments):
    """Calls a real decorated tool of this name, which returns `result`."""
    return bs.tool(name=name, writes=writes)(lambda **_: result)(**arguments)


def run(request="Help me with my order, please.", **options):
    """Decorates a function of no arguments as an agent with this request, and calls it."""
    return lambda function: bs.agent(request=request, **{"name": "agent", **options})(function)()

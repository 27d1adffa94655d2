def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=2, help="how many times to kill the collector")
    parser.addoption("--kill-seed", type=int, default=1, help="chooses the moments")

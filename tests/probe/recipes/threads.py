import threading
from concurrent.futures import ThreadPoolExecutor

from torch import nn
from training import digest, network, train, x


def after_the_main_thread():
    threading.main_thread().join()
    train(network())


pool = ThreadPoolExecutor(1, thread_name_prefix="saver")
print(digest(pool.submit(train, network()).result()(x)))
train(nn.DataParallel(network()))
threading.Thread(target=after_the_main_thread).start()

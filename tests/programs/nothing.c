/* The rank of the start-up benchmarks. */
int main(void)
{
    return 0;
}
